#include "services/smqtt-bridge/downlink.h"

#include "common/runtime/follower.h"
#include "common/sdk/core/frame.h"
#include "common/sdk/core/topic.h"

enum { TICK_MS = 200, PAUSE_BYTES = 1 << 20 };

struct downlink {
    bus *link;
    mqtt_link *broker;
    follower *reader;
    timer *tick;
    char *position_path;
    follower_position position, saved;
    ferrule_error trouble;
    metric *published, *refused;
};

static void on_batch(void *context, const natsMsg *message, follower_position position)
{
    downlink *path = context;
    g_autoptr(pb_frame_batch) batch = pb_frame_batch_unpack(bus_data(message));
    *path->refused += !batch;
    for (size_t i = 0; batch && i < batch->n_frames; i++) {
        const pb_frame *frame = batch->frames[i];
        frame_view view;
        bool sound = topic_is_valid(frame->topic) && !topic_is_internal(frame->topic) &&
                     frame->qos <= 2 &&
                     frame_parse(bytes_of_field(frame->sealed), &view) == FERRULE_ACCEPTED;
        if (sound)
            mqtt_link_publish(path->broker, frame->topic, bytes_of_field(frame->sealed),
                              (int)frame->qos | (frame->retained ? MQTT_RETAIN : 0));
        ++*(sound ? path->published : path->refused);
    }
    path->position = position;
    if (mqtt_link_queued_bytes(path->broker) > PAUSE_BYTES)
        follower_pause(path->reader, true);
}

/* The position is saved only when the broker has acknowledged everything before it. */
static void save_position(downlink *path)
{
    if (path->position.time_ns != path->saved.time_ns &&
        mqtt_link_queued_bytes(path->broker) == 0 &&
        follower_save_position(path->position_path, path->position, &path->trouble))
        path->saved = path->position;
}

static void tick(void *context)
{
    downlink *path = context;
    if (path->trouble.status != FERRULE_OK && telemetry_ensure_commands(path->link, &path->trouble))
        path->trouble.status = FERRULE_OK;
    save_position(path);
    follower_pause(path->reader, mqtt_link_queued_bytes(path->broker) > PAUSE_BYTES);
}

static metric *count_of(const service_context *service, const char *name, const char *result)
{
    return metrics_get(service->metrics, "ferrule_bridge_commands_total",
                       "Frames from the bus for a broker, by what became of them.", "broker", name,
                       "result", result, NULL);
}

downlink *downlink_new(const service_context *service, const bridge_config *config,
                       const char *name, mqtt_link *broker, ferrule_error *error)
{
    g_autofree char *position_path = bridge_state_path(config, name, ".position");
    g_autofree char *subject = g_strconcat(SUBJECT_COMMANDS, name, NULL);
    follower_options options = {
        .stream = STREAM_COMMANDS, .subject = subject, .on_message = on_batch};
    if (!follower_load_position(position_path, &options.after, error))
        return NULL;
    downlink *path = options.context = g_new(downlink, 1);
    *path = (downlink){
        .link = service->bus,
        .broker = broker,
        .tick = timer_new(service->loop, TICK_MS, tick, path),
        .reader = follower_new(service->bus, service->loop, &options),
        .position_path = g_steal_pointer(&position_path),
        .position = options.after,
        .saved = options.after,
        .trouble = {FERRULE_UNREACHABLE, "has not reached the stream of commands yet"},
        .published = count_of(service, name, "published"),
        .refused = count_of(service, name, "refused"),
    };
    return path;
}

void downlink_free(downlink *path)
{
    if (!path)
        return;
    save_position(path);
    timer_free(path->tick);
    follower_free(path->reader);
    g_free(path->position_path);
    g_free(path);
}

bool downlink_is_ready(const downlink *path, ferrule_error *problem)
{
    *problem = path->trouble;
    return problem->status == FERRULE_OK;
}
