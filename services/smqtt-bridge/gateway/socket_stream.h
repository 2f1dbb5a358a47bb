/* A client's TCP connection on the loop, with or without TLS, that buffers what it sends. */
#ifndef GATEWAY_SOCKET_STREAM_H
#define GATEWAY_SOCKET_STREAM_H

#include <openssl/ssl.h>
#include <uv.h>

#include "common/sdk/member/buffer.h"
#include "common/sdk/mqtt/endpoint.h"

/* NULL if it fails. The broker must prove that it is the endpoint's host. */
MUST_CHECK SSL_CTX *socket_stream_trust(const mqtt_endpoint *endpoint, ferrule_error *error);

typedef struct {
    void (*on_data)(void *context, bytes data);
    void (*on_end)(void *context, const char *reason); /* free it then */
    void *context;
} socket_stream_handlers;

typedef struct socket_stream socket_stream;

/* Tries each of the host's addresses. `tls` may be NULL. Handlers run only from the loop. */
socket_stream *socket_stream_open(uv_loop_t *loop, const mqtt_endpoint *endpoint, SSL_CTX *tls,
                                  socket_stream_handlers handlers);

/* Add to this, and then flush. */
GByteArray *socket_stream_unsent(const socket_stream *stream);
void socket_stream_flush(socket_stream *stream);

void socket_stream_pause_reading(socket_stream *stream, bool paused);

/* At any time, even from a handler. */
void socket_stream_free(socket_stream *stream);

#endif
