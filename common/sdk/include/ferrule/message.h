/* What a member receives: a message that opened, or the reason why a frame did not. */
#ifndef FERRULE_MESSAGE_H
#define FERRULE_MESSAGE_H

#include <stddef.h>
#include <stdint.h>

#include <ferrule/error.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    FERRULE_MAX_PAYLOAD = 512 * 1024,
    FERRULE_MAX_TOPIC = 1024,
    FERRULE_MAX_OVERHEAD = 108,       /* 44 without a signature */
    FERRULE_MAX_BURST_OVERHEAD = 301, /* where one signature covers several frames */
};

/* Pointers last until the handler returns. */
typedef struct {
    const char *topic;
    const uint8_t *payload; /* followed by a NUL that `size` does not count */
    size_t size;
    const char *group;
    const char *sender; /* proven in a signed group; only claimed in the others */
    struct {
        uint32_t sender;
        uint64_t key;
        uint32_t counter;
    } id;            /* the same each time this frame is delivered, and for no other frame */
    int64_t time_ms; /* when it was sealed, since 1970; 0 if the sender has no clock */
    uint32_t max_age_seconds; /* not 0 if the group is one of commands */
    uint32_t generation;
    uint32_t missed; /* frames from this sender on this topic that should have come just before */
    bool late;       /* it arrived out of order, or more than ten seconds after it was sealed */
    bool will;       /* the sender's last will */
    bool retained;   /* as the broker says, which proves nothing */
    bool last_known; /* a retained frame that was delivered before: state, not news */
} ferrule_message;

typedef enum {
    FERRULE_ACCEPTED,
    FERRULE_MALFORMED,
    FERRULE_OVERSIZED,
    FERRULE_UNSUPPORTED,
    FERRULE_NO_GROUP,
    FERRULE_KEY_NOT_HELD,
    FERRULE_KEY_RETIRED,
    FERRULE_FORGED,
    FERRULE_UNKNOWN_SENDER,
    FERRULE_REVOKED_SENDER,
    FERRULE_BAD_SIGNATURE,
    FERRULE_REPLAYED,
    FERRULE_STALE,
    FERRULE_FUTURE,
    FERRULE_NOT_RECORDED,
    FERRULE_REASON_COUNT,
} ferrule_reason;

/* A word for logs and metrics, such as "key_not_held". */
FERRULE_API const char *ferrule_reason_name(ferrule_reason reason);

/* A sentence for people. */
FERRULE_API const char *ferrule_reason_text(ferrule_reason reason);

typedef struct {
    uint64_t sealed;
    uint64_t delivered;
    uint64_t missed; /* gaps in senders' counters, less the frames that came late to fill them */
    uint64_t refused[FERRULE_REASON_COUNT];
    uint64_t key_requests;
    uint64_t key_messages_refused;
    uint64_t held_bytes; /* frames now waiting for a key or a sender's credential */
} ferrule_statistics;

/* Any handler may be NULL. */
typedef struct {
    void (*on_message)(void *context, const ferrule_message *message);
    /* The topic is as the broker gave it: treat it as untrusted text. */
    void (*on_refusal)(void *context, const char *topic, ferrule_reason reason);
    /* Something went wrong in the background, and is being retried where that can help. */
    void (*on_trouble)(void *context, const ferrule_error *trouble);
    void *context;
} ferrule_handlers;

#ifdef __cplusplus
}
#endif
#endif
