/* Makes requests of one server, and hands over whole responses. It repeats what is lost, returns
 * Echo options, cuts and joins blocks, waits out a 5.03, and connects again as needed. */
#ifndef SDK_CALLER_H
#define SDK_CALLER_H

#include "common/sdk/coap/packet.h"
#include "common/sdk/coap/station.h"

/* A receiver accepts a frame up to 63 behind the newest, so none may be overtaken by that many. */
enum { CALLER_MAX_WINDOW = 32 };

typedef struct caller caller;
typedef struct call call;

typedef struct {
    coap_pdu_code_t method;
    const char *path;
    const char *query; /* or NULL */
    bytes payload;
    bool observe;
    bool urgent; /* it does not wait for room in the window */
} question;

typedef struct {
    coap_pdu_code_t code; /* 0 if there was no response */
    bytes payload;
    bool continues;               /* it is an observation, and the handler will be called again */
    const ferrule_error *failure; /* unless the code is 2.xx */
} outcome;

/* Unless the outcome continues, the call is over. A handler may start, renew and cancel calls. */
typedef void (*call_handler)(void *context, const outcome *result);

typedef struct {
    const char *url;
    station_login login; /* for coaps:// */
    uint32_t window;     /* a call starts once all that are this far before it have ended */
    uint32_t timeout_ms; /* with no progress */
} caller_options;

MUST_CHECK caller *caller_new(station *post, const caller_options *options, ferrule_error *error);

/* Cancels its calls, whose handlers are not told. */
void caller_free(caller *line);

const char *caller_origin(const caller *line);

/* Whether the server has ever answered. */
bool caller_has_answered(const caller *line, ferrule_error *error);

/* Call it after each turn, and no later than the time that it returns. */
int64_t caller_attend(caller *line, int64_t now_ms);

/* Whether a call would start at once. */
bool caller_has_room(const caller *line);

/* The question is copied. The handler is never called before this returns. */
call *caller_ask(caller *line, const question *asked, call_handler handle, void *context);

/* Registers an observation again under its token, with a new query and payload. */
void call_renew(call *request, const question *asked);

/* Whether a response is awaited, beyond notifications. */
bool call_is_in_flight(const call *request);

/* Accepts NULL. */
void call_cancel(call *request);

#endif
