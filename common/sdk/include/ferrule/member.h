/* A member with no transport: you carry its frames and key messages, and tell it the time. Most
 * programs want <ferrule/ferrule.h>, which does that over MQTT.
 *
 * A member is not thread-safe. `now_ms` is the wall clock, in milliseconds since 1970; keyd's
 * replies correct it. Handlers may seal, and may call nothing else here. */
#ifndef FERRULE_MEMBER_H
#define FERRULE_MEMBER_H

#include <ferrule/message.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferrule_member ferrule_member;

typedef struct {
    ferrule_handlers handlers;

    /* Required: deliver this to keyd. Loss is tolerated. */
    void (*send_key_request)(void *transport, const uint8_t *request, size_t size);
    void *transport;

    /* Keys, wrapped, and the record of frames already seen are kept in this folder, so that a
     * restart neither needs keyd nor accepts a replay. Default: the identity's path + ".state". */
    const char *state_directory;
    /* Names this reader's record. Default: the first that no running process is using. */
    const char *consumer;
    bool keep_no_state;
    /* Frames still waiting for a key when this consumer stops are delivered when it next runs. */
    bool keep_waiting_frames;

    /* How long a frame may wait for keyd to supply its key. Default: two minutes. */
    uint32_t hold_seconds;
} ferrule_member_options;

FERRULE_API FERRULE_MUST_CHECK ferrule_member *
ferrule_member_new(const char *identity_path, const ferrule_member_options *options, int64_t now_ms,
                   ferrule_error *error);
FERRULE_API void ferrule_member_free(ferrule_member *member);

/* The member's number: its replies come on gkd/reply/NUMBER. */
FERRULE_API uint32_t ferrule_member_number(const ferrule_member *member);

/* Asks keyd for whatever is due. Call it at the start, and then about ten times a second. */
FERRULE_API void ferrule_member_tick(ferrule_member *member, int64_t now_ms);

/* Asks keyd again now. Call it when the transport reconnects, since notices may have been lost. */
FERRULE_API void ferrule_member_refresh(ferrule_member *member, int64_t now_ms);

/* Takes a piece of a reply, or a notice. Frames that were waiting for it are delivered. */
FERRULE_API void ferrule_member_key_message(ferrule_member *member, int64_t now_ms,
                                            const uint8_t *message, size_t size);

/* Whether it has keys to work with. FERRULE_UNREACHABLE means not yet. */
FERRULE_API bool ferrule_member_ready(const ferrule_member *member, ferrule_error *error);

/* `frame` has room for size + FERRULE_MAX_OVERHEAD. Returns the frame's size, or 0; with
 * FERRULE_UNREACHABLE, a key is on its way and a later try may succeed. */
FERRULE_API FERRULE_MUST_CHECK size_t ferrule_member_seal(ferrule_member *member, int64_t now_ms,
                                                          const char *topic, const void *payload,
                                                          size_t size, uint8_t *frame,
                                                          ferrule_error *error);

typedef struct {
    const char *topic;
    const void *payload;
    size_t size;
    uint8_t *frame;    /* with room for size + FERRULE_MAX_BURST_OVERHEAD */
    size_t frame_size; /* set when it is sealed */
} ferrule_outgoing;

/* Seals any number of messages, for any topics. In signed groups up to 64 share one signature,
 * which saves time at both ends and makes their frames longer. Each still opens without the others.
 * Returns how many were sealed, from the first; if that is not all, `error` is about the next. */
FERRULE_API FERRULE_MUST_CHECK size_t ferrule_member_seal_many(ferrule_member *member,
                                                               int64_t now_ms,
                                                               ferrule_outgoing *messages,
                                                               size_t count, ferrule_error *error);

/* Ends in on_message or on_refusal: at once, or when keyd has answered for an unknown key. */
FERRULE_API void ferrule_member_receive(ferrule_member *member, int64_t now_ms, const char *topic,
                                        const uint8_t *frame, size_t size, bool retained);

FERRULE_API ferrule_statistics ferrule_member_statistics(const ferrule_member *member);

#ifdef __cplusplus
}
#endif
#endif
