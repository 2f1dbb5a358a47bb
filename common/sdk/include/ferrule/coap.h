/* libferrule: CoAP whose payloads no proxy can read, forge, swap or replay.
 *
 *     ferrule_error error;
 *     ferrule_coap *coap = ferrule_coap_open("sensor.identity", NULL, &error);
 *     if (!coap || !ferrule_coap_publish(coap, "line1/oven", "21.5", 4, false, &error) ||
 *         !ferrule_coap_flush(coap, &error))
 *         fprintf(stderr, "%s\n", error.message);
 *     ferrule_coap_close(coap);
 *
 * One handle can publish and subscribe through coap-edge, make requests of servers, and be a
 * server. It works only while one of its calls is running, and belongs to one thread at a time:
 * libcoap has no locks, so use all of a process's handles from the same one. Handlers may publish,
 * notify and forget, and may call nothing else here. Open after a fork, not before.
 *
 * A URL is coap://HOST[:PORT] for UDP, coaps:// for DTLS, or coap+tcp://. A path has no leading
 * slash, and is a topic: the group whose filter matches it supplies the keys. */
#ifndef FERRULE_COAP_H
#define FERRULE_COAP_H

#include <ferrule/message.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferrule_coap ferrule_coap;

typedef enum {
    FERRULE_GET = 1,
    FERRULE_POST,
    FERRULE_PUT,
    FERRULE_DELETE,
} ferrule_coap_method;

/* All of it is authenticated, and all but the path is encrypted. Both ends need the rights to
 * publish and to subscribe. */
typedef struct {
    ferrule_coap_method method;
    const char *path;
    const char *query; /* up to 255 bytes; or NULL */
    uint16_t format;   /* a CoAP Content-Format; 0 is text */
    const void *payload;
    size_t size;
    /* The one member that may act on it and answer. With NULL, any publisher of the group may. */
    const char *server;
    const char *sender; /* filled in for a server's handler */
} ferrule_coap_request;

typedef struct {
    int code; /* 205 for 2.05 */
    uint16_t format;
    const void *payload;
    size_t size;
    const char *sender; /* filled in for a client's handler */
} ferrule_coap_response;

/* Pointers last until the handler returns, and payloads are followed by a NUL. */
typedef void (*ferrule_coap_on_response)(void *context, const ferrule_coap_response *response);

/* Fills in `response`, which starts as 4.04. Its payload must last until the next handler runs or
 * the library returns. A request comes at most once; an observed GET again at each notification. */
typedef void (*ferrule_coap_on_request)(void *context, const ferrule_coap_request *request,
                                        ferrule_coap_response *response);

/* Zeros are the defaults. */
typedef struct {
    ferrule_handlers handlers; /* on_message is for publications */

    /* These replace what the identity file says. The login is DTLS's identity and key. */
    const char *edge;
    const char *username;
    const char *password;
    /* Get keys through the identity's MQTT broker, as happens anyway when there is no edge. */
    bool keys_over_mqtt;

    /* To be a server: URLs, ended by NULL, and the handler, which gets `handlers.context`. */
    const char *const *listen;
    ferrule_coap_on_request on_request;

    /* Publications that may be on their way at once: 1, or up to 32 if order does not matter. */
    uint32_t window;
    uint64_t max_messages;       /* deliver this many publications and no more; 0 for no limit */
    const char *state_directory; /* default: the identity's path + ".state" */
    const char *consumer;        /* names its record of frames seen */
    uint32_t timeout_ms;         /* for any call that waits; default: thirty seconds */
} ferrule_coap_options;

/* Returns once it holds keys, and is listening. `options` may be NULL. */
FERRULE_API FERRULE_MUST_CHECK ferrule_coap *ferrule_coap_open(const char *identity_path,
                                                               const ferrule_coap_options *options,
                                                               ferrule_error *error);

/* Handles what has arrived or is due, after waiting for up to `wait_ms` if nothing has. It may
 * return sooner. Fails only if keyd has turned the member away. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_coap_run(ferrule_coap *coap, uint32_t wait_ms,
                                                     ferrule_error *error);

/* For a loop of your own: run when this is readable, and at least ten times a second. */
FERRULE_API int ferrule_coap_descriptor(const ferrule_coap *coap);

/* Seals a message and sends it to the edge. Waits only while the window is full or a new key is on
 * its way. It fails, and sends nothing, if an earlier message was not confirmed. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_coap_publish(ferrule_coap *coap, const char *topic,
                                                         const void *payload, size_t size,
                                                         bool retain, ferrule_error *error);

/* Returns once the edge has confirmed all that was published. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_coap_flush(ferrule_coap *coap, ferrule_error *error);

/* Every later message that the filter matches goes to `handlers.on_message`. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_coap_subscribe(ferrule_coap *coap, const char *filter,
                                                           ferrule_error *error);

/* Hands `handlers.on_message` the latest message that the edge has on a topic. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_coap_read(ferrule_coap *coap, const char *topic,
                                                      ferrule_error *error);

/* Makes a request of the server at `url`, or through the edge if that is NULL. True once the
 * handler has had the server's own response, whatever its code. After false, the server may have
 * acted or not. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_coap_send(ferrule_coap *coap, const char *url,
                                                      const ferrule_coap_request *request,
                                                      ferrule_coap_on_response on_response,
                                                      void *context, ferrule_error *error);

/* The same, for a GET; and then the handler gets each newer state, until one is not 2.xx. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_coap_observe(ferrule_coap *coap, const char *url,
                                                         const ferrule_coap_request *request,
                                                         ferrule_coap_on_response on_response,
                                                         void *context, ferrule_error *error);

/* Ends the subscriptions to this filter and the observations of this path. */
FERRULE_API void ferrule_coap_forget(ferrule_coap *coap, const char *path);

/* For a server: the resource has changed, so tell its observers. */
FERRULE_API void ferrule_coap_notify(ferrule_coap *coap, const char *path);

FERRULE_API ferrule_statistics ferrule_coap_statistics(const ferrule_coap *coap);

/* Flushes and frees. Accepts NULL. */
FERRULE_API void ferrule_coap_close(ferrule_coap *coap);

#ifdef __cplusplus
}
#endif
#endif
