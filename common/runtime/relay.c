#include "common/runtime/relay.h"

#include <sodium.h>

#include "common/runtime/log.h"
#include "common/sdk/member/clock.h"

enum { POLL_MS = 200, ACK_WAIT_MS = 3000, LANE_BITS = 16 };

struct relay {
    bus *link;
    const telemetry_config *telemetry;
    pump *flow;
    bool sets_limits, stream_is_checked;
    GPtrArray *subjects;  /* of the lanes: the partitions, and then the brokers */
    GByteArray **batches; /* an encoded FrameBatch for each lane; emptied when stored */
    GByteArray *heading;  /* an encoded FrameBatch with only the relay's name */
    char *inbox;
    natsSubscription *acknowledgements;
    uint64_t attempt;
};

/* A record is its topic's hash and an encoded FrameBatch of one frame. Encoded batches joined end
 * to end are a batch, so forwarding decodes nothing. */
void relay_accept(relay *path, const pb_frame *frame)
{
    pb_frame dated = *frame;
    dated.arrived_us = g_get_real_time();
    pb_frame_batch batch = pb_frame_batch_empty();
    batch.n_frames = 1;
    batch.frames = (pb_frame *[]){&dated};
    size_t size = 4 + protobuf_c_message_get_packed_size(&batch.base);
    uint8_t *record = pump_reserve(path->flow, size);
    bytes_write_number(&(bytes_writer){.data = record, .capacity = 4}, telemetry_hash(frame->topic),
                       4);
    protobuf_c_message_pack(&batch.base, record + 4);
    pump_commit(path->flow, size);
}

/* A round and one more frame stay under NATS's default limit of a megabyte. */
static void take(void *sink, bytes record)
{
    relay *path = sink;
    bytes_reader reader = {.rest = record};
    uint32_t partition = bytes_read_u32(&reader) % path->telemetry->partitions;
    if (path->batches[partition]->len == 0)
        buffer_append(path->batches[partition], bytes_of_array(path->heading));
    buffer_append(path->batches[partition], reader.rest);
    for (guint lane = path->telemetry->partitions; lane < path->subjects->len; lane++)
        buffer_append(path->batches[lane], reader.rest);
}

/* The id lets the server drop a batch that is sent again. It is a hash of everything, since a relay
 * cannot authenticate a sender or counter, and a forgery must not suppress the real frame. */
static natsStatus send_batch(relay *path, uint32_t lane)
{
    const char *subject = path->subjects->pdata[lane];
    const GByteArray *batch = path->batches[lane];
    uint8_t digest[CRYPTO_DIGEST_SIZE];
    char id[33];
    crypto_digest(digest, (bytes[]){bytes_of_text(subject), bytes_of_array(batch)}, 2);
    sodium_bin2hex(id, sizeof id, digest, 16);

    g_autofree char *reply =
        g_strdup_printf("%s.%" G_GUINT64_FORMAT, path->inbox, path->attempt << LANE_BITS | lane);
    g_autoptr(natsMsg) message = NULL;
    natsStatus status =
        natsMsg_Create(&message, subject, reply, (char *)batch->data, (int)batch->len);
    if (status == NATS_OK)
        status = natsMsgHeader_Set(message, "Nats-Msg-Id", id);
    return status == NATS_OK ? natsConnection_PublishMsg(bus_connection(path->link), message)
                             : status;
}

static bool await_acknowledgements(relay *path, size_t awaited, ferrule_error *error)
{
    uint64_t epoch = bus_epoch(path->link);
    for (int64_t deadline_ms = clock_steady_ms() + ACK_WAIT_MS; awaited;) {
        g_autoptr(natsMsg) answer = NULL;
        natsStatus status = natsSubscription_NextMsg(&answer, path->acknowledgements, POLL_MS);
        if (status == NATS_TIMEOUT && clock_steady_ms() < deadline_ms &&
            epoch == bus_epoch(path->link))
            continue;
        if (status != NATS_OK) {
            bus_explain(status, "store telemetry in", STREAM_TELEMETRY, error);
            return false;
        }
        uint64_t token = g_ascii_strtoull(strrchr(natsMsg_GetSubject(answer), '.') + 1, NULL, 10);
        uint32_t lane = token % (1 << LANE_BITS);
        if (token >> LANE_BITS != path->attempt || lane >= path->subjects->len)
            continue;
        const char *text = natsMsg_GetData(answer);
        if (!text || !strstr(text, "\"seq\"") || strstr(text, "\"error\""))
            return error_set(error, FERRULE_UNREACHABLE, "NATS refused telemetry: %.200s",
                             text ? text : "");
        g_byte_array_set_size(path->batches[lane], 0);
        awaited--;
    }
    return true;
}

/* Sends the batches that are not yet stored, all before waiting for any. */
static bool send_round(relay *path, ferrule_error *error)
{
    size_t sent = 0;
    path->attempt++;
    for (uint32_t lane = 0; lane < path->subjects->len; lane++) {
        natsStatus status = path->batches[lane]->len ? send_batch(path, lane) : NATS_OK;
        if (status != NATS_OK) {
            bus_explain(status, "store telemetry in", STREAM_TELEMETRY, error);
            return false;
        }
        sent += path->batches[lane]->len > 0;
    }
    return await_acknowledgements(path, sent, error);
}

/* Limits that NATS has no room for are no reason to hold telemetry up. */
static bool ensure_streams(const relay *path, ferrule_error *error)
{
    const telemetry_config *config = path->telemetry;
    if (!telemetry_ensure_stream(path->link, config, error))
        return false;
    if (path->sets_limits && !stream_set_limits(path->link, STREAM_TELEMETRY, config->max_megabytes,
                                                config->max_age, error))
        log_error("the telemetry stream keeps its old limits", "reason", error->message);
    return path->subjects->len == config->partitions ||
           telemetry_ensure_commands(path->link, error);
}

static bool deliver(void *sink, ferrule_error *error)
{
    relay *path = sink;
    path->stream_is_checked = bus_is_connected(path->link, error) &&
                              (path->stream_is_checked || ensure_streams(path, error)) &&
                              send_round(path, error);
    return path->stream_is_checked;
}

relay *relay_new(bus *link, const telemetry_config *telemetry, char *const *brokers,
                 pump_options options, ferrule_error *error)
{
    GPtrArray *subjects = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t partition = 0; partition < telemetry->partitions; partition++)
        g_ptr_array_add(subjects, telemetry_subject(partition));
    for (char *const *name = brokers; name && *name; name++)
        g_ptr_array_add(subjects, g_strconcat(SUBJECT_COMMANDS, *name, NULL));
    pb_frame_batch heading = pb_frame_batch_empty();
    heading.relay = (char *)options.name;
    relay *path = g_new(relay, 1);
    *path = (relay){.link = link,
                    .telemetry = telemetry,
                    .sets_limits = !brokers,
                    .subjects = subjects,
                    .batches = g_new(GByteArray *, subjects->len),
                    .heading = message_pack(&heading),
                    .inbox = bus_new_inbox(link)};
    for (uint32_t i = 0; i < subjects->len; i++)
        path->batches[i] = g_byte_array_new();
    options.take = take;
    options.deliver = deliver;
    options.sink = path;

    g_autofree char *replies = g_strconcat(path->inbox, ".*", NULL);
    natsStatus status =
        natsConnection_SubscribeSync(&path->acknowledgements, bus_connection(link), replies);
    if (status != NATS_OK)
        bus_explain(status, "subscribe to", replies, error);
    else if ((path->flow = pump_new(&options, error)))
        return path;
    relay_free(path);
    return NULL;
}

void relay_free(relay *path)
{
    if (!path)
        return;
    pump_free(path->flow);
    natsSubscription_Destroy(path->acknowledgements);
    for (uint32_t i = 0; i < path->subjects->len; i++)
        g_byte_array_unref(path->batches[i]);
    g_free(path->batches);
    g_ptr_array_unref(path->subjects);
    g_byte_array_unref(path->heading);
    g_free(path->inbox);
    g_free(path);
}

pump *relay_pump(const relay *path)
{
    return path->flow;
}
