#include "services/smqtt-bridge/courier.h"

#define PURPOSE "ferrule adaptor spool 1"

enum { WAIT_MS = 1000 };

struct courier {
    courier_options options;
    pump *flow;
    GPtrArray *round; /* of pb_frame */
    guint published;
    metric *dropped;
    int64_t next_complaint_ms;
};

pb_frame courier_frame(const char *topic, bytes payload, int qos, bool retained)
{
    pb_frame frame = pb_frame_empty();
    frame.topic = (char *)topic;
    frame.sealed = field_of_bytes(payload);
    frame.qos = (uint32_t)qos;
    frame.retained = retained;
    return frame;
}

int courier_flags(const pb_frame *message)
{
    return (int)MIN(message->qos, 2) | (message->retained ? MQTT_RETAIN : 0);
}

void courier_accept(courier *path, const pb_frame *message)
{
    g_autoptr(secret_bytes) packed = message_pack(message);
    g_autoptr(GByteArray) wrapped = g_byte_array_new();
    if (path->options.key)
        wrap_append(wrapped, path->options.key, PURPOSE, bytes_of_array(packed));
    const GByteArray *record = path->options.key ? wrapped : packed;
    memcpy(pump_reserve(path->flow, record->len), record->data, record->len);
    pump_commit(path->flow, record->len);
}

static void drop(courier *path, const char *reason)
{
    ++*path->dropped;
    if (log_is_due(&path->next_complaint_ms))
        log_warning("dropped a message", "spool", path->options.name, "reason", reason);
}

static void take(void *sink, bytes record)
{
    courier *path = sink;
    g_autoptr(secret_bytes) plain =
        path->options.key ? wrap_open(path->options.key, PURPOSE, record) : buffer_copy(record);
    pb_frame *message = plain ? pb_frame_unpack(bytes_of_array(plain)) : NULL;
    if (message)
        g_ptr_array_add(path->round, message);
    else
        drop(path, "its record does not open");
}

static bool deliver(void *sink, ferrule_error *error)
{
    courier *path = sink;
    const courier_options *options = &path->options;
    if (options->reroute && options->reroute(options->sink))
        path->published = 0;
    for (; path->published < path->round->len; path->published++) {
        const pb_frame *next = path->round->pdata[path->published];
        if (next->expires_ms && clock_wall_ms() > next->expires_ms) {
            drop(path, "a command has passed its maximum age");
        } else if (!options->publish(options->sink, next, error)) {
            if (error->status == FERRULE_UNREACHABLE)
                return false;
            drop(path, error->message);
        }
    }
    if (options->flush(options->sink, error)) {
        g_ptr_array_set_size(path->round, 0);
        path->published = 0;
        return true;
    }
    if (error->status != FERRULE_UNREACHABLE)
        drop(path, error->message);
    return false;
}

courier *courier_new(const service_context *service, const bridge_config *config,
                     const courier_options *options, ferrule_error *error)
{
    courier *path = g_new(courier, 1);
    *path = (courier){
        .options = *options,
        .round = g_ptr_array_new_with_free_func(message_free),
        .dropped = metrics_get(service->metrics, "ferrule_spool_dropped_total",
                               "Messages that could not be passed on from a spool.", "spool",
                               options->name, NULL),
    };
    path->options.name = g_strdup(options->name);
    g_autofree char *spool_path = bridge_state_path(config, options->name, ".spool");
    const pump_options flow = {options->name,
                               spool_path,
                               config->spool_megabytes,
                               service->metrics,
                               options->on_pressure,
                               options->source,
                               take,
                               deliver,
                               path};
    if ((path->flow = pump_new(&flow, error)))
        return path;
    courier_free(path);
    return NULL;
}

void courier_free(courier *path)
{
    if (!path)
        return;
    pump_free(path->flow);
    g_ptr_array_unref(path->round);
    g_free((char *)path->options.name);
    g_free(path);
}

pump *courier_pump(const courier *path)
{
    return path ? path->flow : NULL;
}

/* Only while connected, so that a command cannot grow old in the link's queue. */
bool courier_publish_to_link(void *link, const pb_frame *message, ferrule_error *error)
{
    if (!mqtt_link_is_ready(link))
        return error_set(error, FERRULE_UNREACHABLE, "waiting for a broker to pass messages to");
    mqtt_link_publish(link, message->topic, bytes_of_field(message->sealed),
                      courier_flags(message));
    return true;
}

bool courier_flush_link(void *link, ferrule_error *error)
{
    return mqtt_link_await_sent(link, WAIT_MS, error);
}

void courier_pause_link(void *link, bool full)
{
    mqtt_link_pause(link, full);
}
