#include "services/cli/bus_sender.h"

#include "common/runtime/admin.h"
#include "common/runtime/bus_member.h"
#include "common/runtime/stream.h"

enum { TIMEOUT_MS = 10 * 1000 };

struct bus_sender {
    admin_session *session;
    uv_loop_t loop;
    bus_member *joined;
    char *subject;
};

bus_sender *bus_sender_new(const char *directory, const char *identity_path, const char *broker,
                           ferrule_error *error)
{
    if (config_check_name(broker) || strchr(broker, '.')) {
        error_format(error, FERRULE_INVALID,
                     "--bus takes a broker's name from the bridge's configuration, such as main");
        return NULL;
    }
    bus_sender *sender = g_new0(bus_sender, 1);
    uv_loop_init(&sender->loop);
    sender->subject = g_strconcat(SUBJECT_COMMANDS, broker, NULL);
    if ((sender->session = admin_open(directory, error)) &&
        (sender->joined = bus_member_new(sender->session->link, &sender->loop, identity_path,
                                         &(ferrule_member_options){0}, error)))
        return sender;
    bus_sender_free(sender);
    return NULL;
}

void bus_sender_free(bus_sender *sender)
{
    if (!sender)
        return;
    bus_member_free(sender->joined);
    uv_run(&sender->loop, UV_RUN_DEFAULT);
    uv_loop_close(&sender->loop);
    admin_close(sender->session);
    g_free(sender->subject);
    g_free(sender);
}

bool bus_sender_publish(bus_sender *sender, const char *topic, bytes payload, int qos, bool retain,
                        ferrule_error *error)
{
    g_autofree uint8_t *sealed = g_malloc(payload.size + FERRULE_MAX_OVERHEAD);
    pb_frame frame = pb_frame_empty(), *frames[] = {&frame};
    frame.topic = (char *)topic;
    frame.qos = (uint32_t)qos;
    frame.retained = retain;
    frame.sealed.data = sealed;
    int64_t deadline_ms = clock_steady_ms() + TIMEOUT_MS;
    for (uv_run(&sender->loop, UV_RUN_NOWAIT);; uv_run(&sender->loop, UV_RUN_ONCE)) {
        frame.sealed.len = ferrule_member_seal(bus_member_get(sender->joined), clock_wall_ms(),
                                               topic, payload.data, payload.size, sealed, error);
        if (frame.sealed.len)
            break;
        if (error->status != FERRULE_UNREACHABLE || clock_steady_ms() > deadline_ms)
            return false;
    }
    pb_frame_batch batch = pb_frame_batch_empty();
    batch.frames = frames;
    batch.n_frames = 1;
    g_autoptr(GByteArray) packed = message_pack(&batch);
    return stream_append(sender->session->link, sender->subject, bytes_of_array(packed),
                         &(uint64_t){STREAM_ANY}, error) == STREAM_STORED;
}
