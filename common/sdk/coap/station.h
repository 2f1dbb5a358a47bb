/* One libcoap context: its sockets, its turns, and who hears of its sessions. libcoap carries
 * messages over UDP, DTLS and TCP. Above it, caller.h makes requests and responder.h answers them.
 * None of the three knows of keys or frames, and none is thread-safe. */
#ifndef SDK_STATION_H
#define SDK_STATION_H

#include "common/sdk/coap/locator.h"

/* A pre-shared key for DTLS, and its identity. */
typedef struct {
    char *username;
    char *password;
} station_login;

/* Hears of the sessions of one side. These run inside libcoap, and may not end a session. */
typedef struct {
    void (*on_failure)(coap_session_t *session, const coap_pdu_t *sent, coap_nack_reason_t reason);
    void (*on_event)(coap_session_t *session, coap_event_t event);
} station_side;

typedef struct {
    coap_context_t *context;
    station_side client, server;
    void *responder;
    uint32_t sessions; /* that others began */
    uint32_t heard;    /* requests in this turn, which the responder counts */
    uint32_t burst;    /* reads for each event */
    uint32_t turns;
    uint64_t malformed; /* datagrams that were not CoAP */
    GArray *udp_sockets;
    GPtrArray *logins;
    coap_bin_const_t login_key;
} station;

MUST_CHECK station *station_new(ferrule_error *error);

/* Free its callers and its responder first. */
void station_free(station *post);

/* Whoever comes over DTLS needs one of these. Add them before listening. */
MUST_CHECK bool station_add_login(station *post, const station_login *login, ferrule_error *error);
MUST_CHECK bool station_check_login(const station_login *login, const char *url,
                                    ferrule_error *error);

MUST_CHECK bool station_listen(station *post, const char *url, ferrule_error *error);

/* Readable when a turn has work to do. */
int station_descriptor(const station *post);

/* Ends a turn's wait each time this eventfd is written to. */
void station_wake_on(station *post, int descriptor);

/* Waits for input and handles it. False if there was none. */
bool station_turn(station *post, int wait_ms);

/* Counts the datagrams too short for a header, which a turn would drop without a word. */
void station_count_runts(station *post);

/* The socket of a connection, or -1. */
int station_find_connection(const coap_session_t *session);

static inline bool station_is_stream(const coap_session_t *session)
{
    return COAP_PROTO_RELIABLE(coap_session_get_proto(session));
}

static inline station *station_of(const coap_session_t *session)
{
    return coap_get_app_data(coap_session_get_context(session));
}

#endif
