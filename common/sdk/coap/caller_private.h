/* The inside of a caller:
 *
 *     caller.c  its session, its window and its timers
 *     call.c    the steps of one request
 */
#ifndef SDK_CALLER_PRIVATE_H
#define SDK_CALLER_PRIVATE_H

#include "common/sdk/coap/caller.h"

struct caller {
    station *post;
    locator place;
    coap_address_t address;
    station_login login;
    uint32_t window, timeout_ms;

    coap_session_t *session; /* NULL between connections */
    bool refused;            /* the network says that nothing listens there */
    bool has_answered;
    int64_t heard_ms, next_connect_ms;
    int64_t smoothed_us, deviation_us;
    unsigned unmeasured; /* exchanges since the last that needed no repeat */

    GHashTable *calls; /* by token */
    GQueue waiting;
    GQueue in_flight;
    uint64_t next_token, next_serial;
};

struct call {
    uint64_t token;
    uint64_t serial; /* its place in the window; 0 outside it */
    caller *line;
    call_handler handle;
    void *context;
    GList link;
    GQueue *queue; /* the one that `link` is in; NULL while an observation is idle */
    int64_t deadline_ms;

    coap_pdu_code_t method;
    char *path, *query;
    GByteArray *payload;
    bool observe, registered;
    packet_number sequence; /* of the latest notification */
    char *busy;             /* what the server said with its 5.03 */

    /* The step in flight. */
    packet_block upload, download;
    GByteArray *gathered;
    uint64_t entity_tag;
    bool gathered_continues;
    uint8_t echo[PACKET_MAX_ECHO], echo_size, setbacks;
    coap_mid_t id;
    unsigned transmissions;
    int64_t sent_us;    /* the first transmission */
    int64_t resting_ms; /* the latest; or, before the first, the time for it */
    double backoff;
};

/* caller.c */
bool caller_is_connected(caller *line, int64_t now_ms);
void caller_time_exchange(caller *line, const call *request);

/* call.c */
void call_start(call *request, int64_t delay_ms);
void call_transmit(call *request, int64_t now_ms);
void call_take(call *request, const packet *response);
void call_fail(call *request, const ferrule_error *failure);

#endif
