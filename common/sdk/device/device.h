/* The inside of a device, shared by the files that make it up:
 *
 *     device.c    its start, its clock and its randomness
 *     store.c     what outlasts the power
 *     exchange.c  when and what to ask keyd
 *     reply.c     keyd's answer, read as it arrives
 *     seal.c      publishing
 *     inbox.c     opening, and holding frames that must wait
 *     link.c      staying connected, by over_mqtt.c or over_mqttsn.c
 */
#ifndef SDK_DEVICE_H
#define SDK_DEVICE_H

#include <ferrule/device.h>

#include "common/sdk/core/grant.h"
#include "common/sdk/core/replay.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/mqttsn/client.h"

enum {
    DEVICE_MAX_FRAME = FERRULE_DEVICE_MAX_PAYLOAD + FERRULE_MAX_OVERHEAD,
    DEVICE_MAX_PACKET = DEVICE_MAX_FRAME + FERRULE_DEVICE_MAX_TOPIC + 8,
    /* What fits as lone frames must fit as frames of a burst, and up to three signed ones wait. */
    DEVICE_MAX_ARRIVAL = DEVICE_MAX_PACKET + FERRULE_DEVICE_PATH_ROOM,
    DEVICE_INBOX_SIZE = DEVICE_MAX_FRAME + 4 + 3 * FERRULE_DEVICE_PATH_ROOM,
    DEVICE_MAX_KEYS = 6,
    DEVICE_MAX_SENDERS = 4,
    DEVICE_MAX_REQUEST = 128,
    DEVICE_MAX_RECORD = 320,
    DEVICE_KEEP_ALIVE_SECONDS = 60,
    /* How long it waits for a newer key before it uses the one it has. */
    DEVICE_PATIENCE_MS = 3000,
};

_Static_assert(!FERRULE_DEVICE_PATH_ROOM || (int)FERRULE_DEVICE_PATH_ROOM >= (int)BURST_MAX_PATH,
               "room for the longest path");

/* Topics are numbered: those of key messages, and then the options'. */
enum {
    DEVICE_REQUEST_TOPIC,
    DEVICE_REPLY_TOPIC,
    DEVICE_NOTICE_TOPIC,
    DEVICE_OWN_TOPICS,
    DEVICE_NO_TOPIC = DEVICE_OWN_TOPICS + FERRULE_DEVICE_MAX_TOPICS,
};

typedef enum { DEVICE_SHARED_SECRET, DEVICE_KEY_PAIR, DEVICE_SEND_ONLY } device_kind;

typedef struct {
    grant_key keys[DEVICE_MAX_KEYS];
    grant_terms terms;
    uint32_t number, generation;
    char name[GRANT_MAX_NAME + 1];
    uint8_t key_count;
    uint8_t topics; /* bit n: it covers the options' topic n. 0 in an unused group */
    bool signed_frames, may_publish, may_subscribe;
} device_group;

_Static_assert(FERRULE_DEVICE_MAX_TOPICS <= 8, "a group has a bit for each");

typedef struct {
    uint8_t deployment[DEPLOYMENT_ID_SIZE];
    uint8_t secret[CRYPTO_SECRET_SIZE], next_secret[CRYPTO_SECRET_SIZE];
    join_pair_key pair;
    crypto_signer signer;
    device_kind kind;
    bool has_next_secret;
} device_identity;

typedef struct {
    int64_t due_ms;          /* of the next request for keys */
    int64_t next_attempt_ms; /* of any request */
    int64_t asked_ms;
    int64_t patient_until_ms;
    int32_t backoff_ms;
    uint32_t attempts, last_granted_attempt;
    uint32_t asked_slot_seconds, asked_sender, wanted_sender;
    uint8_t nonce[JOIN_NONCE_SIZE], challenge[JOIN_CHALLENGE_SIZE];
    uint8_t request[DEVICE_MAX_REQUEST];
    uint8_t request_size; /* 0 once it has been sent */
    bool asking, denied;
} device_exchange;

/* A reply takes effect once all of it has come. */
typedef struct {
    grant_head head;
    join_reply_key key;
    device_group groups[FERRULE_DEVICE_MAX_GROUPS];
    size_t record_size; /* so far; more than `record` holds, if it is long */
    uint8_t record[DEVICE_MAX_RECORD];
    uint16_t pieces;
    uint8_t confirmed_senders; /* a bit for each */
    bool is_too_large;
} device_reply;

typedef struct {
    uint64_t key_id;
    uint32_t counter, group;
} device_session;

typedef struct {
    grant_credential senders[DEVICE_MAX_SENDERS];
    replay_record seen[REPLAY_WAYS];
    int64_t floor_ms;
    int64_t wait_until_ms; /* for the first frame; 0 if it is not waiting */
    uint32_t waited_attempt;
    size_t size;
    uint8_t frames[DEVICE_INBOX_SIZE];
    uint8_t next_sender;
    bool has_asked; /* keyd, about it */
} device_inbox;

/* What the protocol is doing, once it is online. */
typedef enum {
    DEVICE_OFFLINE,
    DEVICE_ASLEEP,
    DEVICE_CONNECTING,
    DEVICE_SUBSCRIBING,
    DEVICE_IDLE,
    DEVICE_ASKING,
    DEVICE_PUBLISHING,
    DEVICE_LEAVING,
} device_activity;

typedef struct {
    device_activity activity;
    int64_t retry_at_ms;
    int32_t backoff_ms;
    uint16_t sleep_seconds;
    uint8_t subscribed; /* topics below this have been dealt with */
    bool wants_sleep, has_slept, has_failed;
    char client_id[MQTTSN_MAX_CLIENT_ID + 1];
    char reply_topic[sizeof TOPIC_KEY_REPLY + 10];
    union {
        struct {
            mqttsn_client client;
            uint16_t ids[DEVICE_NO_TOPIC];
        } sn;
        struct {
            int64_t due_ms; /* of the awaited answer, or else of a ping */
            size_t size, to_skip;
            uint16_t last_id;
            uint8_t awaited;
        } tcp;
    };
    uint8_t received[DEVICE_MAX_ARRIVAL];
} device_link;

typedef struct {
    const ferrule_device_options *options;
    int64_t now_ms;    /* since it started */
    int64_t offset_ms; /* from that to keyd's time; 0 until it is known */
    uint32_t last_tick;
    uint32_t draws;
    uint8_t seed[CRYPTO_SECRET_SIZE];
    uint32_t boots;
    uint8_t stored_digest[8];
    bool has_entropy, has_counted_boot;

    device_identity who;
    device_group groups[FERRULE_DEVICE_MAX_GROUPS];
    device_session sessions[FERRULE_DEVICE_MAX_TOPICS];
    mqttsn_message outgoing; /* its topic is NULL when there is none */
    uint8_t frame[DEVICE_MAX_FRAME];
    device_exchange exchange;
    device_reply reply;
    device_inbox inbox;
    device_link link;
} device;

/* Each call ends in device_link_done or device_link_fail, at once or in a later `poll`. */
struct ferrule_device_protocol {
    void (*connect)(device *self);
    void (*subscribe)(device *self, const char *topic, int qos);
    void (*publish)(device *self, const mqttsn_message *message);
    void (*leave)(device *self, uint16_t sleep_seconds);
    bool (*is_idle)(const device *self);
    /* Takes at most one packet, if it may read. True if it took one. */
    bool (*poll)(device *self, bool may_read);
};

static inline int64_t device_time(const device *self)
{
    return self->offset_ms ? self->now_ms + self->offset_ms : 0;
}

static inline int64_t device_earlier(int64_t one_ms, int64_t other_ms)
{
    return one_ms < other_ms ? one_ms : other_ms;
}

/* device.c */
void device_random(device *self, void *out, size_t size);
void device_report(const device *self, ferrule_device_status trouble);
MUST_CHECK bool device_derive_keys(device *self);
const char *device_topic_name(const device *self, size_t topic);
size_t device_find_topic(const device *self, bytes name);
/* NULL if there is none. */
const device_group *device_group_covering(const device *self, size_t topic);
const grant_key *device_find_key(const device_group *group, uint32_t generation, key_position leaf,
                                 bool for_sealing);

/* store.c. False if there is a record and it is damaged. */
MUST_CHECK bool device_store_load(device *self);
/* Writes only if something has changed. False if it failed, or there is no storage. */
MUST_CHECK bool device_store_save(device *self);
/* Once in each run. */
MUST_CHECK bool device_store_count_boot(device *self);

/* exchange.c */
void device_exchange_poll(device *self);
/* It asks at once, and holds back publishing until keyd answers or its patience ends. */
void device_exchange_refresh(device *self);
/* On the word of anyone at all, so it asks at most once a second. */
void device_exchange_want_keys(device *self);
void device_exchange_take(device *self, bytes message);

/* reply.c */
void device_reply_begin(device *self);
void device_reply_add(device *self, bytes records);
void device_reply_apply(device *self);

/* seal.c */
ferrule_device_status device_seal(device *self, size_t topic, bytes payload, int flags);

/* inbox.c */
void device_inbox_add(device *self, size_t topic, bytes frame, bool retained);
void device_inbox_deliver(device *self);
/* Whether that frame would fit only once others have gone. */
bool device_inbox_is_full(const device *self, bytes frame);
bool device_inbox_awaits_keyd(const device *self);

/* link.c */
void device_link_start(device *self);
/* True if there may be more to do at once. */
bool device_link_poll(device *self);
/* What a protocol calls. */
void device_link_send(device *self, const bytes_writer *packet);
size_t device_link_receive(device *self, uint8_t *room, size_t capacity);
void device_link_take(device *self, bytes topic, bytes payload, bool retained);
void device_link_done(device *self, bool accepted);
void device_link_fail(device *self);

#endif
