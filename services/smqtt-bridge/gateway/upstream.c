#include "services/smqtt-bridge/gateway/upstream.h"

#include "services/smqtt-bridge/gateway/socket_stream.h"

enum {
    KEEP_ALIVE_SECONDS = 60,
    PING_MS = 15 * 1000,
    CONNECT_MS = 10 * 1000,
    LINGER_MS = 3000,
    SWEEP_MS = 1000,
    /* The rest wait at the broker, which has a disk. */
    RECEIVE_MAXIMUM = 16,
    SESSION_SECONDS = 7 * 24 * 3600,
    CONGESTED_BYTES = 256 * 1024,
    /* Room for the longest topic, and more payload than a datagram holds. */
    LONGEST_BODY = 192 * 1024,
};

struct upstream_route {
    uv_loop_t *loop;
    mqtt_endpoint endpoint;
    mqtt_version version;
    SSL_CTX *tls;
    GQueue links;
    timer *sweeper;
};

struct upstream {
    GList node;
    upstream_route *route;
    upstream_handlers handlers; /* zeros once its owner has closed it */
    socket_stream *stream;
    GByteArray *received;
    size_t to_skip;
    int64_t deadline_ms, ping_due_ms;
    bool paused;
};

static void upstream_free(upstream *link)
{
    g_queue_unlink(&link->route->links, &link->node);
    socket_stream_free(link->stream);
    g_byte_array_unref(link->received);
    g_free(link);
}

static void on_end(void *context, const char *reason)
{
    upstream *link = context;
    const upstream_handlers handlers = link->handlers;
    upstream_free(link);
    if (handlers.on_lost)
        handlers.on_lost(handlers.context, reason);
}

/* Handles the whole packets at the front. False at one that is malformed. */
static bool read_packets(upstream *link, bytes_reader *reader)
{
    while (link->handlers.on_packet) {
        link->to_skip -= bytes_read(reader, MIN(link->to_skip, reader->rest.size)).size;
        mqtt_head head;
        mqtt_head_result result = mqtt_head_read(reader->rest, &head);
        if (result != MQTT_HEAD_READ)
            return result == MQTT_HEAD_INCOMPLETE;
        size_t wanted = MIN(head.body_size, LONGEST_BODY);
        if (reader->rest.size < head.size + wanted)
            return true;
        bytes_read(reader, head.size);
        link->to_skip = head.body_size - wanted;
        mqtt_packet packet;
        if (!mqtt_packet_parse(&head, bytes_read(reader, wanted), link->route->version, &packet))
            return false;
        link->handlers.on_packet(link->handlers.context, &packet);
    }
    return true;
}

static void expect_word_within(upstream *link, int64_t period_ms)
{
    link->deadline_ms = clock_steady_ms() + period_ms;
}

static void on_data(void *context, bytes data)
{
    upstream *link = context;
    if (!link->handlers.on_packet)
        return;
    expect_word_within(link, KEEP_ALIVE_SECONDS * 1000);
    buffer_append(link->received, data);
    bytes_reader reader = {.rest = bytes_of_array(link->received)};
    if (read_packets(link, &reader))
        g_byte_array_remove_range(link->received, 0, link->received->len - (guint)reader.rest.size);
    else
        on_end(link, "it sent a malformed packet");
}

void upstream_send(upstream *link, const mqtt_packet *packet)
{
    GByteArray *unsent = socket_stream_unsent(link->stream);
    bytes_writer out = buffer_extend(unsent, mqtt_packet_room(packet));
    mqtt_packet_write(&out, link->route->version, packet);
    buffer_keep(unsent, &out);
    socket_stream_flush(link->stream);
}

upstream *upstream_open(upstream_route *route, const char *client_id, bool clean,
                        upstream_handlers handlers)
{
    upstream *link = g_new(upstream, 1);
    *link =
        (upstream){.node.data = link,
                   .route = route,
                   .handlers = handlers,
                   .stream = socket_stream_open(route->loop, &route->endpoint, route->tls,
                                                (socket_stream_handlers){on_data, on_end, link}),
                   .received = g_byte_array_new(),
                   .ping_due_ms = clock_steady_ms() + PING_MS};
    g_queue_push_tail_link(&route->links, &link->node);
    expect_word_within(link, CONNECT_MS);

    uint8_t buffer[16];
    bytes_writer properties = BYTES_WRITER(buffer);
    bytes_write_number(&properties, MQTT_RECEIVE_MAXIMUM, 1);
    bytes_write_number(&properties, RECEIVE_MAXIMUM, 2);
    bytes_write_number(&properties, MQTT_SESSION_EXPIRY, 1);
    bytes_write_number(&properties, clean ? 0 : SESSION_SECONDS, 4);
    upstream_send(link,
                  &(mqtt_packet){.type = MQTT_CONNECT,
                                 .clean = clean,
                                 .keep_alive_seconds = KEEP_ALIVE_SECONDS,
                                 .properties = bytes_written(&properties),
                                 .client_id = bytes_of_text(client_id),
                                 .username = bytes_of_optional_text(route->endpoint.username),
                                 .password = bytes_of_optional_text(route->endpoint.password)});
    return link;
}

bool upstream_is_congested(const upstream *link)
{
    return socket_stream_unsent(link->stream)->len > CONGESTED_BYTES;
}

void upstream_pause_reading(upstream *link, bool paused)
{
    if (paused == link->paused)
        return;
    link->paused = paused;
    socket_stream_pause_reading(link->stream, paused);
    expect_word_within(link, KEEP_ALIVE_SECONDS * 1000);
}

/* The broker closes first. Closing with data unread would reset the connection, and might undo the
 * last packets sent. */
void upstream_close(upstream *link)
{
    if (!link)
        return;
    link->handlers = (upstream_handlers){0};
    upstream_send(link, &(mqtt_packet){.type = MQTT_DISCONNECT});
    upstream_pause_reading(link, false);
    expect_word_within(link, LINGER_MS);
}

static void sweep(void *context)
{
    upstream_route *route = context;
    int64_t now_ms = clock_steady_ms();
    for (GList *node = route->links.head, *next; node; node = next) {
        upstream *link = node->data;
        next = node->next;
        if (now_ms >= link->deadline_ms && !link->paused) {
            on_end(link, "it is not answering");
        } else if (now_ms >= link->ping_due_ms && link->handlers.on_packet) {
            link->ping_due_ms = now_ms + PING_MS;
            upstream_send(link, &(mqtt_packet){.type = MQTT_PINGREQ});
        }
    }
}

upstream_route *upstream_route_new(uv_loop_t *loop, const connection_config *broker,
                                   ferrule_error *error)
{
    const mqtt_link_options options = connection_options(broker);
    upstream_route *route = g_new(upstream_route, 1);
    *route = (upstream_route){.loop = loop,
                              .version = options.mqtt_3_1_1 ? MQTT_3_1_1 : MQTT_5,
                              .sweeper = timer_new(loop, SWEEP_MS, sweep, route)};
    if (mqtt_endpoint_init(&route->endpoint, &options, error) &&
        (!route->endpoint.tls || (route->tls = socket_stream_trust(&route->endpoint, error))))
        return route;
    upstream_route_free(route);
    return NULL;
}

guint upstream_route_connections(const upstream_route *route)
{
    return route->links.length;
}

void upstream_route_free(upstream_route *route)
{
    if (!route)
        return;
    for (GList *node = route->links.head, *next; node; node = next) {
        next = node->next;
        upstream_free(node->data);
    }
    timer_free(route->sweeper);
    SSL_CTX_free(route->tls);
    mqtt_endpoint_clear(&route->endpoint);
    g_free(route);
}
