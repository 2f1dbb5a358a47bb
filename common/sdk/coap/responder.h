/* Answers CoAP requests, whole and once each. It keeps from its handler the duplicates (RFC 7252,
 * section 4.5), the blocks (RFC 7959), the observers' upkeep (RFC 7641) and the addresses that have
 * not proved themselves (RFC 9175). libcoap does none of these within a bound on memory. */
#ifndef SDK_RESPONDER_H
#define SDK_RESPONDER_H

#include "common/sdk/coap/memo.h"
#include "common/sdk/coap/packet.h"
#include "common/sdk/coap/station.h"

typedef struct responder responder;
typedef struct watch watch;

/* Where an answer goes, and how it is cut. Only the responder looks inside. */
typedef struct {
    responder *desk;
    coap_session_t *session;
    coap_pdu_type_t type;
    coap_mid_t id;
    uint8_t token[PACKET_MAX_TOKEN], token_size;
    uint8_t tag[PACKET_TAG_SIZE], tag_size;
    packet_block upload, download;
    bool remembered;
    memo_key repeat;
} return_address;

/* A whole request. Answer each exactly once. */
typedef struct {
    coap_pdu_code_t method;
    const char *path;
    const char *query;  /* or NULL */
    const char *origin; /* of the server that a request to a proxy names; or NULL */
    bytes payload;
    bool observe;
    return_address back;
    watch *observer; /* set by inquiry_watch */
    size_t kept_bytes;
} inquiry;

typedef struct {
    coap_pdu_code_t code;
    bytes payload;
    GBytes *holder; /* optional: owns the payload, so that a large one need not be copied */
} answer;

/* An error, with a few words for whoever is debugging. */
static inline answer answer_error(coap_pdu_code_t code, const char *diagnostic)
{
    return (answer){.code = code, .payload = bytes_of_text(diagnostic)};
}

typedef struct {
    /* The inquiry lasts until this returns, unless it is kept. */
    void (*on_request)(void *context, inquiry *asked);
    /* Optional: whether a request in one datagram holds no memory and has a short answer, so that
     * its address need not be proved. */
    bool (*is_harmless)(const packet *request);
    /* A watch has ended, and is about to be freed. */
    void (*on_watch_end)(void *context, void *owner);
    void *context;
    uint32_t max_peers; /* idle ones on each listener; and connections */
    uint32_t max_observers;
    bool proxies;
} responder_options;

typedef struct {
    uint64_t requests, duplicates, malformed, oversized, challenges, overloads, notifications;
    uint64_t observers;
} responder_counts;

responder *responder_new(station *post, const responder_options *options);

/* Answer what was kept first. Observers are told that the service has gone. */
void responder_free(responder *desk);

/* Call it after each turn, and ten times a second. */
void responder_attend(responder *desk, int64_t now_ms);

responder_counts responder_get_counts(const responder *desk);

/* A copy to answer later. If too much is waiting already, it answers 5.03 and returns NULL. A kept
 * request is not acknowledged until it is answered, so the client does all the repeating. */
MUST_CHECK inquiry *inquiry_keep(inquiry *asked);

/* Frees the inquiry if it was kept. */
void inquiry_answer(inquiry *asked, answer given);

/* Makes the sender of a request with `observe` an observer, or finds the watch that it renews.
 * Answer before the next turn. NULL if there are too many. */
watch *inquiry_watch(inquiry *asked);

/* The watch's owner is the handler's own, and NULL in a new one. */
void *watch_get_owner(const watch *observer);
void watch_set_owner(watch *observer, void *owner);

/* An error ends the watch. */
void watch_notify(watch *observer, answer given);

/* on_watch_end follows, at the next responder_attend. Until then notifications are ignored. */
void watch_end(watch *observer);

#endif
