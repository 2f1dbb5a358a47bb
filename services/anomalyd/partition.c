#include "services/anomalyd/partition.h"

#include <sodium.h>

#include "common/runtime/bus_member.h"
#include "common/runtime/follower.h"
#include "common/runtime/refusals.h"
#include "common/runtime/telemetry.h"
#include "common/sdk/core/topic.h"
#include "services/anomalyd/incident_store.h"
#include "services/anomalyd/lab/model.h"
#include "services/anomalyd/model_store.h"

enum {
    /* Frames wait for keyd however long a restart may take; past this many, the stream keeps them.
     */
    HOLD_SECONDS = 60 * 60,
    PAUSE_HELD_BYTES = 2 << 20,
    PAUSE_INCIDENTS = 2000,
    PERMIT_LIFE_MS = 5 * 60 * 1000,
    /* With nothing arriving, time is taken to be this far behind the clock: frames may be en route.
     */
    TRANSIT_MS = 5000,
    NEWS_MS = 60 * 1000, /* older refusals are being read again, or late */
};

struct partition {
    partition_commons *commons;
    uint32_t number;
    bus_member *joined;
    ferrule_member *member;
    monitor *watcher;
    follower *reader;
    follower_position position;
    uint64_t saved_sequence;
    int64_t newest_ms; /* the latest date of a reading in the batch being read */
    int64_t now_us;
    char *model;
    GArray *permits_ms;
    GQueue incidents;      /* of pb_incident, not yet stored */
    pb_refusals *refusals; /* not yet sent */
    int64_t arrived_us;    /* the latest arrival of a frame at a relay */
    bool is_resent;        /* the frame being read arrived no later than that */
    bool changed;
    ferrule_error failure;
};

bool partition_commons_init(partition_commons *commons, const service_context *service,
                            const anomalyd_config *config, ferrule_error *error)
{
    metrics *registry = service->metrics;
    *commons = (partition_commons){
        .service = service,
        .config = config,
        .engine = monitor_engine_new(),
        .bursts = g_rc_box_new0(burst_memory),
        .models =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)lab_model_free),
        .delivered = metrics_get(registry, "ferrule_anomalyd_scored_total",
                                 "Messages given to the detector by this process.", NULL),
        .missed = metrics_get(registry, "ferrule_anomalyd_missed_total",
                              "Frames that senders' counters show were lost on the way.", NULL),
        .incidents =
            metrics_get(registry, "ferrule_anomalyd_incidents_total", "Incidents opened.", NULL),
        .delay = metrics_add_histogram(registry, "ferrule_anomalyd_delay_seconds",
                                       "From the sealing of a frame to the detector."),
    };
    for (ferrule_reason reason = FERRULE_ACCEPTED + 1; reason < FERRULE_REASON_COUNT; reason++)
        commons->refused[reason] = metrics_get(registry, "ferrule_anomalyd_refused_total",
                                               "Frames that did not open, by reason.", "reason",
                                               ferrule_reason_name(reason), NULL);
    sodium_hex2bin(commons->anchor, sizeof commons->anchor, config->anchor, strlen(config->anchor),
                   NULL, NULL, NULL);
    const char *vectors = config->traffic.word2vec;
    if (vectors && !(commons->meanings = word_vectors_load(vectors, TRAFFIC_MAX_WORDS, error)))
        return false;
    g_auto(identity) who = {0};
    return identity_load(config->identity, &who, error) &&
           file_keep_random(config->checkpoint_key, &commons->checkpoint_key,
                            sizeof commons->checkpoint_key, error);
}

void partition_commons_clear(partition_commons *commons)
{
    g_hash_table_unref(commons->models);
    g_clear_pointer(&commons->meanings, word_vectors_free);
    monitor_engine_free(commons->engine);
    g_rc_box_release(commons->bursts);
    crypto_wipe(commons, sizeof *commons);
}

static bus *bus_of(const partition *shard)
{
    return shard->commons->service->bus;
}

static checkpoint_shelf shelf_of(const partition *shard)
{
    return (checkpoint_shelf){bus_of(shard), &shard->commons->checkpoint_key, shard->number};
}

static void on_incident(void *context, const monitor_incident *found)
{
    partition *shard = context;
    g_queue_push_tail(&shard->incidents, incident_from_monitor(found));
    shard->changed = true;
}

static void feed(partition *shard, const char *topic, int64_t time_ms, bytes payload)
{
    monitor_feed(shard->watcher, topic, time_ms, payload.data, payload.size);
    shard->newest_ms = MAX(shard->newest_ms, time_ms);
    shard->changed = true;
    ++*shard->commons->delivered;
}

static void on_message(void *context, const ferrule_message *message)
{
    partition *shard = context;
    if (message->last_known)
        return;
    /* A will is dated when it was lodged, and a clockless frame not at all. */
    bool is_dated = message->time_ms && !message->will;
    feed(shard, message->topic, is_dated ? message->time_ms : shard->position.time_ns / 1000000,
         (bytes){message->payload, message->size});
    if (is_dated)
        histogram_observe(shard->commons->delay, shard->now_us - message->time_ms * 1000);
    if (message->missed)
        *shard->commons->missed += message->missed;
}

/* Frames of groups that are not monitored are refused as a matter of course, and a relay sends a
 * batch again after a failure. */
static bool is_suspicious(const partition *shard, ferrule_reason reason)
{
    return reason != FERRULE_NO_GROUP && reason != FERRULE_KEY_NOT_HELD &&
           !(reason == FERRULE_REPLAYED && shard->is_resent) &&
           shard->now_us / 1000 - shard->position.time_ns / 1000000 < NEWS_MS;
}

static void on_refusal(void *context, const char *topic, ferrule_reason reason)
{
    partition *shard = context;
    ++*shard->commons->refused[reason];
    if (is_suspicious(shard, reason))
        refusals_note(&shard->refusals, false, topic, NULL, ferrule_reason_name(reason));
}

static void on_trouble(void *context G_GNUC_UNUSED, const ferrule_error *trouble)
{
    log_warning("trouble with keys", "reason", trouble->message);
}

/* Anyone can write plaintext, so it never joins a series that sealed frames feed. */
static void take_plain(partition *shard, const pb_frame *frame)
{
    bool named = topic_is_valid(frame->topic) &&
                 topic_matches_any(shard->commons->config->plain, frame->topic);
    if (named && shard->member->chain.granted_ms &&
        !keychain_group_covering(&shard->member->chain, frame->topic))
        feed(shard, frame->topic, frame->received_ms, bytes_of_field(frame->sealed));
    else
        ++*shard->commons->refused[FERRULE_MALFORMED];
}

/* False only if it is worth trying again. */
static bool use_model(partition *shard, const char *digest, ferrule_error *error)
{
    GHashTable *models = shard->commons->models;
    lab_model *model = *digest ? g_hash_table_lookup(models, digest) : NULL;
    if (*digest && !model) {
        g_autoptr(GByteArray) file = model_store_get(bus_of(shard), digest, error);
        if (file && (model = lab_model_load(file->data, file->len, error)))
            g_hash_table_insert(models, g_strdup(digest), model);
        else if (error->status == FERRULE_UNREACHABLE)
            return false;
        else
            log_error("cannot use a model; going on with the default detector", "reason",
                      error->message);
    }
    monitor_use_model(shard->watcher, model);
    g_free(shard->model);
    shard->model = g_strdup(model ? digest : "");
    return true;
}

static bool is_first_use(partition *shard, int64_t permit_ms, int64_t stored_ms)
{
    for (guint i = shard->permits_ms->len; i-- > 0;) {
        int64_t used_ms = g_array_index(shard->permits_ms, int64_t, i);
        if (used_ms == permit_ms)
            return false;
        if (used_ms < stored_ms - PERMIT_LIFE_MS)
            g_array_remove_index_fast(shard->permits_ms, i);
    }
    if (llabs(stored_ms - permit_ms) > PERMIT_LIFE_MS)
        return false;
    g_array_append_val(shard->permits_ms, permit_ms);
    return true;
}

static void obey(partition *shard, const pb_signed *envelope, int64_t stored_ms)
{
    g_autoptr(pb_permit) permit =
        message_verify(envelope, &ferrule__v1__permit__descriptor, shard->member->who.deployment,
                       shard->commons->anchor);
    if (!permit || !is_first_use(shard, permit->time_ms, stored_ms)) {
        on_refusal(shard, "", permit ? FERRULE_REPLAYED : FERRULE_FORGED);
        return;
    }
    ferrule_error error;
    shard->changed = true;
    if (strcmp(permit->action, PERMIT_MODEL) == 0 && !use_model(shard, permit->object, &error))
        shard->failure = error;
    if (strcmp(permit->action, PERMIT_RELEARN) == 0) {
        size_t count = monitor_relearn(shard->watcher, permit->object,
                                       *permit->detail ? permit->detail : NULL, permit->time_ms);
        log_info("relearning", "topic", permit->object, "series", LOG_NUMBER(count), "actor",
                 permit->actor);
    }
}

/* Silence cannot be judged while readings are waiting for their keys. */
static void advance(partition *shard, int64_t time_ms)
{
    if (shard->member->book.held.length == 0)
        monitor_advance(shard->watcher, time_ms);
    ferrule_error error;
    if (!monitor_flush(shard->watcher, &error))
        log_error("the trained model failed", "reason", error.message);
}

static void update_flow(partition *shard)
{
    bool needs_keys = *shard->commons->config->plain && !shard->member->chain.granted_ms;
    follower_pause(shard->reader, needs_keys || shard->member->book.held_bytes > PAUSE_HELD_BYTES ||
                                      shard->incidents.length > PAUSE_INCIDENTS);
}

static void on_batch(void *context, const natsMsg *message, follower_position position)
{
    partition *shard = context;
    if (shard->failure.status != FERRULE_OK)
        return;
    g_autoptr(pb_frame_batch) batch = pb_frame_batch_unpack(bus_data(message));
    int64_t stored_ms = position.time_ns / 1000000;
    shard->position = position;
    monitor_set_stream_time(shard->watcher, stored_ms);
    shard->newest_ms = 0;
    shard->now_us = g_get_real_time();
    if (!batch)
        on_refusal(shard, "", FERRULE_MALFORMED);
    for (size_t i = 0; batch && i < batch->n_frames; i++) {
        const pb_frame *frame = batch->frames[i];
        if (i % 16 == 15)
            shard->now_us = g_get_real_time();
        shard->is_resent = frame->arrived_us <= shard->arrived_us;
        shard->arrived_us = MAX(shard->arrived_us, frame->arrived_us);
        if (frame->withheld)
            continue;
        if (frame->plain)
            take_plain(shard, frame);
        else
            ferrule_member_receive(shard->member, shard->now_us / 1000, frame->topic,
                                   frame->sealed.data, frame->sealed.len, frame->retained);
    }
    if (batch && batch->permit)
        obey(shard, batch->permit, stored_ms);
    advance(shard, MIN(shard->newest_ms, stored_ms));
    update_flow(shard);
}

static bool tick(void *tenant, ferrule_error *error)
{
    partition *shard = tenant;
    shard->now_us = g_get_real_time();
    if (follower_is_current(shard->reader))
        advance(shard, shard->now_us / 1000 - TRANSIT_MS);
    incident_store_drain(bus_of(shard), &shard->incidents, shard->incidents.length,
                         shard->commons->incidents);
    refusals_send(&shard->refusals, bus_of(shard));
    update_flow(shard);
    *error = shard->failure;
    return error->status == FERRULE_OK;
}

static bool save_record(void *context, const uint8_t *record, size_t size)
{
    checkpoint_writer *out = context;
    MESSAGE_APPEND(out->piece, monitor_records,
                   ((ProtobufCBinaryData){size, g_memdup2(record, size)}));
    return checkpoint_grew(out, size);
}

static bool save_all(partition *shard, checkpoint_writer *out)
{
    message_set_text(&out->piece->model, shard->model);
    for (guint i = 0; i < shard->permits_ms->len; i++)
        MESSAGE_APPEND(out->piece, permits_ms, g_array_index(shard->permits_ms, int64_t, i));
    if (!checkpoint_add_incidents(out, &shard->incidents))
        return false;
    g_autoptr(GByteArray) ledger_bytes = member_export_ledger(shard->member);
    for (bytes_reader rest = {.rest = bytes_of_array(ledger_bytes)}; rest.rest.size;) {
        bytes some = bytes_read(&rest, MIN(rest.rest.size, CHECKPOINT_PIECE_BYTES));
        message_set_bytes(&out->piece->ledger, some);
        if (!checkpoint_grew(out, some.size))
            return false;
    }
    return monitor_save(shard->watcher, save_record, out);
}

static pb_checkpoint_name *save(void *tenant, ferrule_error *error)
{
    partition *shard = tenant;
    checkpoint_writer out = checkpoint_begin(shelf_of(shard), shard->position, error);
    advance(shard, 0);
    *error = shard->failure;
    pb_checkpoint_name *name =
        checkpoint_end(&out, error->status == FERRULE_OK && save_all(shard, &out));
    if (name) {
        shard->changed = false;
        shard->saved_sequence = shard->position.sequence;
    }
    return name;
}

typedef struct {
    partition *shard;
    GByteArray *ledger_bytes;
    char *model;
} loading;

static bool load_piece(void *context, pb_checkpoint_piece *piece, ferrule_error *error)
{
    loading *job = context;
    partition *shard = job->shard;
    if (!job->model) {
        shard->position = (follower_position){piece->stream_sequence, piece->stream_time_ns};
        job->model = g_strdup(piece->model);
    }
    g_array_append_vals(shard->permits_ms, piece->permits_ms, (guint)piece->n_permits_ms);
    for (size_t i = 0; i < piece->n_incidents; i++)
        g_queue_push_tail(&shard->incidents, g_steal_pointer(&piece->incidents[i]));
    buffer_append(job->ledger_bytes, bytes_of_field(piece->ledger));
    for (size_t i = 0; i < piece->n_monitor_records; i++)
        if (!monitor_restore(shard->watcher, piece->monitor_records[i].data,
                             piece->monitor_records[i].len, error))
            return false;
    return true;
}

static bool load(partition *shard, const pb_checkpoint_name *name, ferrule_error *error)
{
    g_autoptr(GByteArray) ledger_bytes = g_byte_array_new();
    loading job = {shard, ledger_bytes, NULL};
    bool read = checkpoint_read(shelf_of(shard), name, load_piece, &job, error);
    g_autofree char *model = job.model;
    if (read && (!model || !member_import_ledger(shard->member, bytes_of_array(ledger_bytes))))
        return error_set(error, FERRULE_INVALID, "its record of frames is damaged");
    shard->saved_sequence = shard->position.sequence;
    return read && use_model(shard, model, error);
}

static void partition_close(void *tenant)
{
    partition *shard = tenant;
    message_free(shard->refusals);
    follower_free(shard->reader);
    bus_member_free(shard->joined);
    monitor_free(shard->watcher);
    g_queue_clear_full(&shard->incidents, message_free);
    g_array_unref(shard->permits_ms);
    g_free(shard->model);
    g_free(shard);
}

static void *partition_open(partition_commons *commons, uint32_t number,
                            const pb_checkpoint_name *checkpoint, ferrule_error *error)
{
    const service_context *service = commons->service;
    partition *shard = g_new(partition, 1);
    *shard = (partition){.commons = commons,
                         .number = number,
                         .model = g_strdup(""),
                         .permits_ms = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    const monitor_options detection = {commons->config->learn_readings, commons->config->max_series,
                                       on_incident, shard, commons->engine};
    const ferrule_member_options membership = {
        .handlers = {on_message, on_refusal, on_trouble, shard},
        .keep_no_state = true,
        .hold_seconds = HOLD_SECONDS};
    if (!(shard->watcher = monitor_new(&detection, error)) ||
        !(shard->joined = bus_member_new(service->bus, service->loop, commons->config->identity,
                                         &membership, error))) {
        partition_close(shard);
        return NULL;
    }
    shard->member = bus_member_get(shard->joined);
    receiver_share_bursts(shard->member, commons->bursts);
    if (checkpoint && !load(shard, checkpoint, error)) {
        partition_close(shard);
        return NULL;
    }
    g_autofree char *subject = telemetry_subject(number);
    shard->reader = follower_new(service->bus, service->loop,
                                 &(follower_options){STREAM_TELEMETRY, subject, shard->position,
                                                     .on_message = on_batch, shard});
    update_flow(shard);
    return shard;
}

static bool has_changed(const void *tenant)
{
    const partition *shard = tenant;
    return shard->changed || shard->saved_sequence != shard->position.sequence;
}

static bool is_ready(const void *tenant, ferrule_error *problem)
{
    const partition *shard = tenant;
    *problem = *follower_trouble(shard->reader);
    return problem->status == FERRULE_OK && ferrule_member_ready(shard->member, problem);
}

const tenant_kind partition_kind = {
    partition_open, partition_close, tick, is_ready, has_changed, NULL, save};

monitor_totals partition_totals(const partition *shard)
{
    return monitor_get_totals(shard->watcher);
}

uint64_t partition_backlog(const partition *shard)
{
    return follower_backlog(shard->reader);
}

const char *partition_model(const partition *shard)
{
    return shard->model;
}
