/* An ephemeral pull consumer without acknowledgements. It numbers its deliveries, so a loss shows
 * as a gap; on that or any other surprise, the follower makes a new one from its own position. */
#include "common/runtime/follower.h"

#include "common/runtime/timer.h"
#include "common/runtime/times.h"
#include "common/sdk/member/clock.h"

enum { PULL_MESSAGES = 64, PULL_BYTES = 2 << 20, PULL_MS = 2000, CHECK_MS = 250 };

struct follower {
    bus *link;
    uv_loop_t *loop;
    follower_options options;
    follower_position position;
    timer *check;
    ferrule_error trouble;
    bool paused, caught_up;

    bus_listener *listener; /* NULL while there is no consumer */
    char *inbox;
    char *pull_subject;
    uint64_t epoch;
    uint64_t delivered;
    uint64_t backlog;
    unsigned expected; /* of the outstanding pull */
    bool next_is_huge; /* it alone is over PULL_BYTES */
    int64_t overdue_ms;
};

#define POSITION_FORMAT "ferrule-position/1"

bool follower_load_position(const char *path, follower_position *position, ferrule_error *error)
{
    bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    g_autoptr(json_t) file = exists ? json_document_load(path, POSITION_FORMAT, error) : NULL;
    *position = (follower_position){(uint64_t)json_integer_value(json_object_get(file, "sequence")),
                                    json_integer_value(json_object_get(file, "time_ns"))};
    return file || !exists;
}

bool follower_save_position(const char *path, follower_position position, ferrule_error *error)
{
    g_autoptr(json_t) file =
        json_pack("{ss sI sI}", "format", POSITION_FORMAT, "sequence",
                  (json_int_t)position.sequence, "time_ns", (json_int_t)position.time_ns);
    return json_document_save(path, file, error);
}

static void drop_consumer(follower *reader)
{
    g_clear_pointer(&reader->listener, bus_listener_free);
    g_clear_pointer(&reader->inbox, g_free);
    g_clear_pointer(&reader->pull_subject, g_free);
    reader->expected = 0;
}

static void start_over(follower *reader)
{
    drop_consumer(reader);
    timer_hurry(reader->check);
}

static void pull(follower *reader)
{
    if (!reader->listener || reader->expected || reader->paused)
        return;
    reader->expected = reader->next_is_huge ? 1 : PULL_MESSAGES;
    g_autofree char *request =
        g_strdup_printf("{\"batch\":%u,\"max_bytes\":%d,\"expires\":%d000000}", reader->expected,
                        reader->next_is_huge ? 0 : PULL_BYTES, PULL_MS);
    reader->next_is_huge = false;
    reader->overdue_ms = clock_steady_ms() + 2 * PULL_MS;
    bus_publish_bytes(reader->link, reader->pull_subject, reader->inbox, bytes_of_text(request));
}

/* 408: the pull expired. 409: it reached its bytes, or else the consumer is in trouble. */
static void on_status(follower *reader, natsMsg *message)
{
    const char *status = "", *description = "";
    natsMsgHeader_Get(message, "Status", &status);
    natsMsgHeader_Get(message, "Description", &description);
    bool is_full = strcmp(status, "409") == 0 && strstr(description, "MaxBytes");
    reader->next_is_huge = is_full && reader->expected == PULL_MESSAGES;
    if (is_full || strcmp(status, "408") == 0)
        reader->expected = 0;
    else
        drop_consumer(reader);
}

static void on_delivery(follower *reader, natsMsg *message, const jsMsgMetaData *about)
{
    follower_position position = {about->Sequence.Stream, about->Timestamp};
    if (about->Sequence.Consumer != ++reader->delivered) {
        start_over(reader);
        return;
    }
    reader->expected -= reader->expected > 0;
    reader->backlog = about->NumPending;
    reader->caught_up |= reader->backlog == 0;
    reader->overdue_ms = clock_steady_ms() + 2 * PULL_MS;
    if (position.sequence > reader->position.sequence) {
        reader->position = position;
        reader->options.on_message(reader->options.context, message, position);
    } else if (position.time_ns != reader->position.time_ns) {
        reader->position = (follower_position){0};
        start_over(reader);
    }
}

static void on_message(void *context, natsMsg *taken)
{
    follower *reader = context;
    g_autoptr(natsMsg) message = taken;
    g_autoptr(jsMsgMetaData) about = NULL;
    if (natsMsg_GetReply(message) && natsMsg_GetMetaData(&about, message) == NATS_OK)
        on_delivery(reader, message, about);
    else
        on_status(reader, message);
    pull(reader);
}

static void start_at_time(json_t *config, int64_t time_ms)
{
    json_object_del(config, "opt_start_seq");
    json_object_set_new(config, "deliver_policy", json_string("by_start_time"));
    json_object_set_new(config, "opt_start_time", json_string(times_format(time_ms).text));
}

/* It starts at the last message read, not after it, to see that the stream is still the same one.
 */
static bool make_consumer(follower *reader, ferrule_error *error)
{
    const char *stream = reader->options.stream;
    stream_extent extent;
    if (!stream_measure(reader->link, stream, &extent, error))
        return false;
    reader->caught_up |= !extent.exists;
    if (!extent.exists)
        return error_set(error, FERRULE_UNREACHABLE, "the stream %s has not been made yet", stream);
    if (extent.last < reader->position.sequence)
        reader->position = (follower_position){0};

    jsErrCode code;
    json_t *request = json_pack(
        "{ss s{ss sI ss ss sI sb si}}", "stream_name", stream, "config", "deliver_policy",
        "by_start_sequence", "opt_start_seq", (json_int_t)MAX(reader->position.sequence, 1),
        "filter_subject", reader->options.subject, "ack_policy", "none", "inactive_threshold",
        (json_int_t)5 * PULL_MS * 1000000, "mem_storage", true, "num_replicas", 1);
    if (reader->options.since_ms && !reader->position.sequence)
        start_at_time(json_object_get(request, "config"), reader->options.since_ms);
    reader->epoch = bus_epoch(reader->link);
    g_autoptr(json_t) made =
        stream_call(reader->link, "CONSUMER.CREATE", stream, request, &code, error);
    const char *name = json_string_value(json_object_get(made, "name"));
    if (!name)
        return false;
    reader->pull_subject = g_strconcat("$JS.API.CONSUMER.MSG.NEXT.", stream, ".", name, NULL);
    reader->inbox = bus_new_inbox(reader->link);
    reader->backlog = (uint64_t)json_integer_value(json_object_get(made, "num_pending"));
    reader->caught_up |= reader->backlog == 0;
    reader->delivered = 0;
    reader->listener =
        bus_listen(reader->link, reader->loop, reader->inbox, NULL, on_message, reader, error);
    return reader->listener != NULL;
}

static void check(void *context)
{
    follower *reader = context;
    if (reader->listener && (reader->epoch != bus_epoch(reader->link) ||
                             (reader->expected && clock_steady_ms() > reader->overdue_ms)))
        drop_consumer(reader);
    if (!reader->listener && !reader->paused) {
        if (make_consumer(reader, &reader->trouble))
            reader->trouble.status = FERRULE_OK;
        else
            drop_consumer(reader);
    }
    pull(reader);
}

follower *follower_new(bus *link, uv_loop_t *loop, const follower_options *options)
{
    follower *reader = g_new(follower, 1);
    *reader =
        (follower){.link = link, .loop = loop, .options = *options, .position = options->after};
    reader->options.stream = g_strdup(options->stream);
    reader->options.subject = g_strdup(options->subject);
    reader->check = timer_new(loop, CHECK_MS, check, reader);
    timer_hurry(reader->check);
    return reader;
}

void follower_free(follower *reader)
{
    if (!reader)
        return;
    drop_consumer(reader);
    timer_free(reader->check);
    g_free((char *)reader->options.stream);
    g_free((char *)reader->options.subject);
    g_free(reader);
}

void follower_pause(follower *reader, bool paused)
{
    reader->paused = paused;
    pull(reader);
}

bool follower_is_current(const follower *reader)
{
    return reader->listener && !reader->paused && reader->backlog == 0 &&
           reader->epoch == bus_epoch(reader->link) && bus_is_connected(reader->link, NULL);
}

bool follower_has_caught_up(const follower *reader)
{
    return reader->caught_up;
}

uint64_t follower_backlog(const follower *reader)
{
    return reader->backlog;
}

const ferrule_error *follower_trouble(const follower *reader)
{
    return &reader->trouble;
}
