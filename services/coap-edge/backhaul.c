#include "services/coap-edge/backhaul.h"

#include "common/runtime/follower.h"
#include "common/runtime/relay.h"
#include "common/sdk/core/frame.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/file.h"

/* At each start it reads this far back, for the observers that it had before. */
enum { LOOK_BACK_MS = 5 * 60 * 1000 };

struct backhaul {
    const edge_config *config;
    board *wall;
    relay *uplink;
    follower *reader;
    uint64_t origin;
    _Atomic bool full;
    metric *from_bus;
};

static void on_pressure(void *source, bool full)
{
    ((backhaul *)source)->full = full;
}

bool backhaul_accept(backhaul *path, const char *topic, bytes sealed, bool retained)
{
    if (path->full)
        return false;
    pb_frame frame = pb_frame_empty();
    frame.topic = (char *)topic;
    frame.sealed = field_of_bytes(sealed);
    frame.retained = retained;
    frame.qos = 1;
    frame.origin = path->origin;
    relay_accept(path->uplink, &frame);
    board_post(path->wall, topic, sealed, retained, 0);
    return true;
}

static bool is_for_observers(const backhaul *path, const pb_frame *frame)
{
    return frame->origin != path->origin && !frame->plain && frame->sealed.len <= FRAME_MAX_SIZE &&
           topic_is_valid(frame->topic) && !topic_is_internal(frame->topic) &&
           topic_matches_any(path->config->topics, frame->topic);
}

static void on_batch(void *context, const natsMsg *message, follower_position position)
{
    backhaul *path = context;
    g_autoptr(pb_frame_batch) batch = pb_frame_batch_unpack(bus_data(message));
    for (size_t i = 0; batch && i < batch->n_frames; i++) {
        const pb_frame *frame = batch->frames[i];
        if (!is_for_observers(path, frame))
            continue;
        ++*path->from_bus;
        board_post(path->wall, frame->topic, bytes_of_field(frame->sealed), frame->retained,
                   (uint64_t)position.time_ns / 1000);
    }
}

backhaul *backhaul_new(const service_context *service, const edge_config *config, board *wall,
                       ferrule_error *error)
{
    backhaul *path = g_new(backhaul, 1);
    *path = (backhaul){
        .config = config,
        .wall = wall,
        .origin = frame_random_key_id(),
        .from_bus = metrics_get(service->metrics, "ferrule_edge_bus_frames_total",
                                "Frames from brokers and other edges, offered to observers.", NULL),
    };
    g_autofree char *spool_path = g_build_filename(config->state_folder, "coap.spool", NULL);
    const pump_options spool = {.name = "coap",
                                .spool_path = spool_path,
                                .spool_megabytes = config->spool_megabytes,
                                .registry = service->metrics,
                                .on_pressure = on_pressure,
                                .source = path};
    if (!file_make_directory(config->state_folder, error) ||
        !(path->uplink =
              relay_new(service->bus, &config->telemetry, config->brokers, spool, error))) {
        g_free(path);
        return NULL;
    }
    const follower_options reading = {.stream = STREAM_TELEMETRY,
                                      .subject = SUBJECT_TELEMETRY "*",
                                      .since_ms = clock_wall_ms() - LOOK_BACK_MS,
                                      .on_message = on_batch,
                                      .context = path};
    if (*config->topics)
        path->reader = follower_new(service->bus, service->loop, &reading);
    return path;
}

void backhaul_free(backhaul *path)
{
    if (!path)
        return;
    follower_free(path->reader);
    relay_free(path->uplink);
    g_free(path);
}

bool backhaul_is_ready(backhaul *path, ferrule_error *problem)
{
    if (!pump_is_ready(relay_pump(path->uplink), problem))
        return false;
    if (path->reader)
        *problem = *follower_trouble(path->reader);
    return !path->reader || problem->status == FERRULE_OK;
}
