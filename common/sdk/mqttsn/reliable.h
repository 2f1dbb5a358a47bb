/* What both ends need to make one confirmed message out of datagrams that are lost, repeated and
 * reordered: when to send a request again, and which messages have been seen before. Both start as
 * zeros. */
#ifndef MQTTSN_RELIABLE_H
#define MQTTSN_RELIABLE_H

#include "common/sdk/mqttsn/packet.h"

enum { MQTTSN_GIVE_UP_MS = 30 * 1000 };

/* The timer of the one request that may be outstanding (section 6.6). */
typedef struct {
    int64_t began_ms;
    int64_t due_ms;
    uint32_t tries; /* 0 while nothing is outstanding */
    int32_t timeout_ms;
    int32_t mean_us, deviation_us;
} mqttsn_retry;

void mqttsn_retry_begin(mqttsn_retry *retry, int64_t now_ms);

/* Call at `due_ms`. False if it is time to give the peer up, and not to send again. */
MUST_CHECK bool mqttsn_retry_again(mqttsn_retry *retry, int64_t now_ms);

void mqttsn_retry_answered(mqttsn_retry *retry, int64_t now_ms);

#ifndef MQTTSN_RECENT
#define MQTTSN_RECENT 256
#endif

typedef struct {
    uint64_t fingerprints[MQTTSN_RECENT];
    size_t next;
} mqttsn_recent;

/* Of all but the flags, which change when a packet is sent again. Never 0. */
uint64_t mqttsn_fingerprint(const mqttsn_packet *packet);

bool mqttsn_recent_has(const mqttsn_recent *recent, uint64_t fingerprint);
void mqttsn_recent_add(mqttsn_recent *recent, uint64_t fingerprint);

static inline uint16_t mqttsn_next_id(uint16_t *last)
{
    return *last = (uint16_t)(*last % UINT16_MAX + 1);
}

#endif
