/* OpenSSL's BIO reads and writes a bare socket and a TLS one alike. */
#include "services/smqtt-bridge/gateway/socket_stream.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

/* More than a TLS record, so that OpenSSL never keeps data of which poll() does not know. */
enum { READ_BYTES = 32 * 1024 };

struct socket_stream {
    uv_loop_t *loop;
    const mqtt_endpoint *endpoint;
    SSL_CTX *tls;
    socket_stream_handlers handlers;
    uv_getaddrinfo_t *lookup;
    struct addrinfo *addresses, *untried;
    uv_poll_t *poll;
    int events;
    BIO *channel;
    GByteArray *unsent;
    bool connected, paused, wants_to_write;
    const char *failure; /* of a write, to be reported from the loop */
};

SSL_CTX *socket_stream_trust(const mqtt_endpoint *endpoint, ferrule_error *error)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());
    const char *certificate = endpoint->certificate_file;
    const char *key = endpoint->key_file ? endpoint->key_file : certificate;
    X509_VERIFY_PARAM *check = tls ? SSL_CTX_get0_param(tls) : NULL;
    if (tls && SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) &&
        (endpoint->ca_file ? SSL_CTX_load_verify_file(tls, endpoint->ca_file)
                           : SSL_CTX_set_default_verify_paths(tls)) &&
        (!certificate || (SSL_CTX_use_certificate_chain_file(tls, certificate) &&
                          SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM))) &&
        (g_hostname_is_ip_address(endpoint->host)
             ? X509_VERIFY_PARAM_set1_ip_asc(check, endpoint->host)
             : X509_VERIFY_PARAM_set1_host(check, endpoint->host, 0))) {
        SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
        SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
        return tls;
    }
    error_format(error, FERRULE_INVALID,
                 "cannot set up TLS for %s; check that its ca_file, certificate_file and key_file "
                 "are PEM, and that the last two match",
                 endpoint->url);
    SSL_CTX_free(tls);
    return NULL;
}

static void close_socket(socket_stream *stream)
{
    if (stream->poll)
        uv_close((uv_handle_t *)g_steal_pointer(&stream->poll), (uv_close_cb)g_free);
    g_clear_pointer(&stream->channel, BIO_free_all);
    stream->events = 0;
}

static void on_event(uv_poll_t *poll, int status, int events);

static void watch(socket_stream *stream)
{
    int events = (stream->paused ? UV_DISCONNECT : UV_READABLE) |
                 (stream->wants_to_write || stream->failure ? UV_WRITABLE : 0);
    if (stream->poll && events != stream->events)
        uv_poll_start(stream->poll, stream->events = events, on_event);
}

static bool begin_connecting(socket_stream *stream, const struct addrinfo *address)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0 ||
        (connect(descriptor, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
        file_close(descriptor);
        return false;
    }
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    stream->channel = BIO_new_socket(descriptor, BIO_CLOSE);
    if (stream->tls) {
        SSL *session;
        stream->channel = BIO_push(BIO_new_ssl(stream->tls, true), stream->channel);
        if (BIO_get_ssl(stream->channel, &session) == 1 &&
            !g_hostname_is_ip_address(stream->endpoint->host))
            SSL_set_tlsext_host_name(session, stream->endpoint->host);
    }
    stream->poll = g_new(uv_poll_t, 1);
    uv_poll_init(stream->loop, stream->poll, descriptor);
    stream->poll->data = stream;
    stream->wants_to_write = true;
    watch(stream);
    return true;
}

static void try_next_address(socket_stream *stream)
{
    close_socket(stream);
    while (stream->untried) {
        const struct addrinfo *address = stream->untried;
        stream->untried = address->ai_next;
        if (begin_connecting(stream, address))
            return;
    }
    stream->handlers.on_end(stream->handlers.context,
                            stream->addresses ? "cannot connect" : "cannot find the host");
}

static void on_addresses(uv_getaddrinfo_t *lookup, int status G_GNUC_UNUSED, struct addrinfo *found)
{
    socket_stream *stream = lookup->data;
    g_free(lookup);
    if (!stream) {
        uv_freeaddrinfo(found);
        return;
    }
    stream->lookup = NULL;
    stream->untried = stream->addresses = found;
    try_next_address(stream);
}

socket_stream *socket_stream_open(uv_loop_t *loop, const mqtt_endpoint *endpoint, SSL_CTX *tls,
                                  socket_stream_handlers handlers)
{
    socket_stream *stream = g_new(socket_stream, 1);
    *stream = (socket_stream){.loop = loop,
                              .endpoint = endpoint,
                              .tls = tls,
                              .handlers = handlers,
                              .lookup = g_new0(uv_getaddrinfo_t, 1),
                              .unsent = g_byte_array_new()};
    stream->lookup->data = stream;
    if (uv_getaddrinfo(loop, stream->lookup, on_addresses, endpoint->host, endpoint->port,
                       &(struct addrinfo){.ai_socktype = SOCK_STREAM}) != 0)
        g_clear_pointer(&stream->lookup, g_free);
    return stream;
}

/* After a read or a write that moved nothing. */
static void note_stall(socket_stream *stream)
{
    const char *cause = ERR_reason_error_string(ERR_peek_last_error());
    if (BIO_should_retry(stream->channel))
        stream->wants_to_write |= BIO_should_write(stream->channel) != 0;
    else
        stream->failure = cause ? cause : "the connection was closed";
}

GByteArray *socket_stream_unsent(const socket_stream *stream)
{
    return stream->unsent;
}

void socket_stream_flush(socket_stream *stream)
{
    GByteArray *unsent = stream->unsent;
    if (!stream->connected)
        return;
    while (unsent->len && !stream->wants_to_write && !stream->failure) {
        ERR_clear_error();
        int written = BIO_write(stream->channel, unsent->data, (int)unsent->len);
        if (written <= 0) {
            note_stall(stream);
            break;
        }
        g_byte_array_remove_range(unsent, 0, (guint)written);
    }
    watch(stream);
}

static void on_event(uv_poll_t *poll, int status, int events)
{
    socket_stream *stream = poll->data;
    if (status < 0 && !stream->connected) {
        try_next_address(stream);
        return;
    }
    stream->connected = true;
    stream->wants_to_write = false;
    uint8_t data[READ_BYTES];
    int size = 0;
    if (status < 0) {
        stream->failure = "the connection was reset";
    } else if (events & (UV_READABLE | UV_DISCONNECT) && !stream->failure) {
        ERR_clear_error();
        if ((size = BIO_read(stream->channel, data, sizeof data)) <= 0)
            note_stall(stream);
    }
    socket_stream_flush(stream);
    if (size > 0)
        stream->handlers.on_data(stream->handlers.context, (bytes){data, (size_t)size});
    else if (stream->failure)
        stream->handlers.on_end(stream->handlers.context, stream->failure);
}

void socket_stream_pause_reading(socket_stream *stream, bool paused)
{
    stream->paused = paused;
    watch(stream);
}

void socket_stream_free(socket_stream *stream)
{
    if (stream->lookup) {
        stream->lookup->data = NULL;
        uv_cancel((uv_req_t *)stream->lookup);
    }
    close_socket(stream);
    uv_freeaddrinfo(stream->addresses);
    g_byte_array_unref(stream->unsent);
    g_free(stream);
}
