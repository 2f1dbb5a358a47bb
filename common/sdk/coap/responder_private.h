/* The inside of a responder:
 *
 *     responder.c  from a packet to an inquiry, and from an answer to a packet
 *     peer.c       who has proved its address, and connections that must be closed
 *     watch.c      observers
 */
#ifndef SDK_RESPONDER_PRIVATE_H
#define SDK_RESPONDER_PRIVATE_H

#include "common/sdk/coap/responder.h"

struct responder {
    station *post;
    responder_options options;
    responder_counts counts;
    int64_t now_ms;
    memo answers, uploads, downloads;
    size_t kept_bytes;

    GQueue peers, closing;
    uint32_t connections;
    int64_t next_sweep_ms;

    GHashTable *watches;
    GQueue unconfirmed, settled, ended;
    int64_t allowance_bytes, allowance_ms;
};

/* A session whose address is proved. */
typedef struct {
    GList link;
    coap_session_t *session;
    GQueue watches;
    int64_t heard_ms;
    size_t unchecked_bytes;
    int socket;
    bool closing;
} peer;

/* responder.c */

/* Starts a name that is this session's alone. */
void responder_name_session(bytes_writer *name, const coap_session_t *session);
memo_key responder_transfer_key(const return_address *back, const char *path, const char *query);

/* Puts in `response` the answer, or the block of it that was asked for, with `entity_tag` as room.
 * `*transfer` says where the rest is then kept. */
void responder_cut(const return_address *back, const memo_key *transfer, answer given,
                   packet *response, memo_key *entity_tag);
void responder_send(const return_address *back, packet response);

/* peer.c */

/* NULL unless the transport or an Echo option proves the address. */
peer *peer_find(responder *desk, coap_session_t *session, bytes echo);
void peer_challenge(const return_address *back);

/* False if the peer is not reading what it is sent. */
bool peer_may_send(responder *desk, coap_session_t *session, size_t size);
/* libcoap answers a ping itself. */
void peer_on_ping(coap_session_t *session, const coap_pdu_t *ping, coap_mid_t id);
void peer_on_event(coap_session_t *session, coap_event_t event);
void peer_attend(responder *desk);
void peer_forget_all(responder *desk);

/* watch.c */

/* Marks a response to a registration as the watch's latest word. */
void watch_begin(watch *observer, packet *response);
void watch_cancel(const return_address *back);
void watch_end_all(peer *sender, bool with_notice);
void watch_on_failure(coap_session_t *session, const coap_pdu_t *sent, coap_nack_reason_t reason);
void watch_attend(responder *desk);

#endif
