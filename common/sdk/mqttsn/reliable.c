/* The specification suggests waiting 10 to 15 seconds for an answer. With one message outstanding,
 * that would let a lossy link carry a few a minute. So the timeout follows the round trip, as TCP's
 * does (RFC 6298). Loss on a radio is seldom congestion, so it backs off gently, and not at once.
 */
#include "common/sdk/mqttsn/reliable.h"

enum { SHORTEST_MS = 10, FIRST_MS = 250, LONGEST_MS = 4000, STEADY_TRIES = 3 };

static int32_t within_limits(int32_t timeout_ms)
{
    return timeout_ms < SHORTEST_MS  ? SHORTEST_MS
           : timeout_ms > LONGEST_MS ? LONGEST_MS
                                     : timeout_ms;
}

void mqttsn_retry_begin(mqttsn_retry *retry, int64_t now_ms)
{
    if (retry->timeout_ms == 0)
        retry->timeout_ms = FIRST_MS;
    retry->tries = 1;
    retry->began_ms = now_ms;
    retry->due_ms = now_ms + retry->timeout_ms;
}

/* Tries count as well as time, so that a process which was suspended gives its peer a chance. */
bool mqttsn_retry_again(mqttsn_retry *retry, int64_t now_ms)
{
    if (++retry->tries > STEADY_TRIES) {
        if (now_ms - retry->began_ms >= MQTTSN_GIVE_UP_MS)
            return false;
        retry->timeout_ms = within_limits(retry->timeout_ms * 3 / 2);
    }
    retry->due_ms = now_ms + retry->timeout_ms;
    return true;
}

static void measure(mqttsn_retry *retry, int64_t round_trip_ms)
{
    int32_t sample_us =
        1000 * (int32_t)(round_trip_ms < LONGEST_MS ? round_trip_ms : LONGEST_MS) + 1;
    int32_t error_us = sample_us - retry->mean_us;
    if (retry->mean_us == 0) {
        retry->mean_us = sample_us;
        retry->deviation_us = sample_us / 2;
    } else {
        retry->mean_us += error_us / 8;
        retry->deviation_us += ((error_us < 0 ? -error_us : error_us) - retry->deviation_us) / 4;
    }
    retry->timeout_ms = within_limits((retry->mean_us + 4 * retry->deviation_us) / 1000 + 1);
}

/* An answer to a repeated request cannot be timed. The timeout grows a little instead, so that on a
 * link which has become slower it soon can. */
void mqttsn_retry_answered(mqttsn_retry *retry, int64_t now_ms)
{
    if (retry->tries == 1)
        measure(retry, now_ms - retry->began_ms);
    else
        retry->timeout_ms = within_limits(retry->timeout_ms * 9 / 8);
    retry->tries = 0;
}

/* FNV-1a. Whoever could aim a collision at a message could as well drop it. */
uint64_t mqttsn_fingerprint(const mqttsn_packet *packet)
{
    const uint64_t prime = UINT64_C(0x100000001B3);
    uint64_t hash = (uint64_t)packet->type << 40 | (uint64_t)packet->topic_kind << 32 |
                    (uint32_t)packet->topic_id << 16 | packet->id;
    hash = (hash ^ UINT64_C(0xCBF29CE484222325)) * prime;
    for (size_t i = 0; i < packet->body.size; i++)
        hash = (hash ^ packet->body.data[i]) * prime;
    return hash ? hash : 1;
}

bool mqttsn_recent_has(const mqttsn_recent *recent, uint64_t fingerprint)
{
    for (size_t i = 0; i < MQTTSN_RECENT; i++)
        if (recent->fingerprints[i] == fingerprint)
            return true;
    return false;
}

void mqttsn_recent_add(mqttsn_recent *recent, uint64_t fingerprint)
{
    recent->fingerprints[recent->next++ % MQTTSN_RECENT] = fingerprint;
}
