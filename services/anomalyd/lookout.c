#include "services/anomalyd/lookout.h"

#include "common/runtime/follower.h"
#include "common/runtime/refusals.h"
#include "common/sdk/core/frame.h"
#include "services/anomalyd/incident_store.h"
#include "services/anomalyd/partition.h"

enum { LEAST_SAVE_INTERVAL_MS = 500, MAX_RELAY_NAME = 128, MAX_ROUND_BATCHES = 256 };

/* The name of the watch that has the refusals, and the relays past the limit. */
#define ELSEWHERE ""

typedef struct lookout lookout;

typedef struct {
    int64_t time_us;
    const pb_frame *frame;
} arrival;

/* A relay sends a round of batches, one for each partition in order. Sorting a round's frames by
 * their arrival gives back the order in which the broker delivered them. */
typedef struct {
    lookout *post;
    char *name;
    traffic_watch *watch;
    GPtrArray *batches;
    GArray *arrivals;
    uint64_t partition; /* of the latest batch */
    int64_t latest_us;  /* by the relay's clock */
    int64_t heard_us;   /* by our steady one */
} source;

struct lookout {
    partition_commons *commons;
    GHashTable *sources;
    follower *reader;
    bus_listener *refusals;
    follower_position position;
    GQueue incidents; /* of pb_incident, not yet stored */
    guint storable;   /* of those, the ones that a checkpoint has */
    bool changed;
    int64_t saved_ms;
};

static metric *incidents_of(metrics *registry, traffic_kind kind)
{
    return metrics_get(registry, "ferrule_anomalyd_traffic_incidents_total",
                       "Traffic incidents that this process opened, by kind.", "kind",
                       traffic_kind_name(kind), NULL);
}

static void on_incident(void *context, const traffic_incident *found)
{
    source *from = context;
    lookout *post = from->post;
    g_queue_push_tail(&post->incidents, incident_from_traffic(found, from->name));
    *incidents_of(post->commons->service->metrics, found->kind) += !found->closed_us;
    post->changed = true;
}

static void source_free(void *data)
{
    source *from = data;
    traffic_watch_free(from->watch);
    g_array_unref(from->arrivals);
    g_ptr_array_unref(from->batches);
    g_free(from->name);
    g_free(from);
}

static source *source_named(lookout *post, const char *name)
{
    source *from = g_hash_table_lookup(post->sources, name);
    if (from)
        return from;
    if (*name &&
        (g_hash_table_size(post->sources) >= TRAFFIC_MAX_BROKERS || strlen(name) > MAX_RELAY_NAME))
        return source_named(post, ELSEWHERE);
    const anomalyd_traffic_config *config = &post->commons->config->traffic;
    from = g_new(source, 1);
    *from = (source){
        .post = post,
        .name = g_strdup(name),
        .watch =
            traffic_watch_new(&(traffic_options){config->max_topics, config->learn, on_incident,
                                                 from, post->commons->meanings, config->names}),
        .batches = g_ptr_array_new_with_free_func(message_free),
        .arrivals = g_array_new(FALSE, FALSE, sizeof(arrival)),
        .latest_us = g_get_real_time(),
        .heard_us = g_get_monotonic_time(),
    };
    g_hash_table_insert(post->sources, from->name, from);
    return from;
}

static int by_time(const void *one, const void *other)
{
    int64_t first_us = ((const arrival *)one)->time_us,
            second_us = ((const arrival *)other)->time_us;
    return (first_us > second_us) - (first_us < second_us);
}

/* A frame names its sender in the clear. That is only a claim until a member opens it. Its size is
 * taken without a burst's path, which tells how busy the sender's link was and not what it sent. */
static void see(source *from, const arrival *next)
{
    const pb_frame *frame = next->frame;
    frame_view view;
    char sender[sizeof "member 4294967295"];
    bool is_sealed =
        !frame->plain && frame_parse(bytes_of_field(frame->sealed), &view) == FERRULE_ACCEPTED;
    size_t size = frame->sealed.len + frame->withheld_size;
    if (is_sealed) {
        g_snprintf(sender, sizeof sender, "member %u", view.header.sender);
        size -= frame_path_size(&view);
    }
    traffic_watch_see(from->watch, &(traffic_sighting){next->time_us, frame->topic,
                                                       is_sealed ? sender : NULL, size});
    from->latest_us = next->time_us;
}

static void end_round(source *from)
{
    if (from->batches->len == 0)
        return;
    g_array_sort(from->arrivals, by_time);
    for (guint i = 0; i < from->arrivals->len; i++)
        see(from, &g_array_index(from->arrivals, arrival, i));
    g_array_set_size(from->arrivals, 0);
    g_ptr_array_set_size(from->batches, 0);
    from->heard_us = g_get_monotonic_time();
}

static void on_batch(void *context, const natsMsg *message, follower_position position)
{
    lookout *post = context;
    post->position = position;
    post->changed = true;
    pb_frame_batch *batch = pb_frame_batch_unpack(bus_data(message));
    if (!batch)
        return;
    source *from = source_named(post, batch->relay);
    uint64_t number =
        g_ascii_strtoull(natsMsg_GetSubject(message) + strlen(SUBJECT_TELEMETRY), NULL, 10);
    if (number <= from->partition || from->batches->len == MAX_ROUND_BATCHES)
        end_round(from);
    from->partition = number;
    g_ptr_array_add(from->batches, batch);
    for (size_t i = 0; i < batch->n_frames; i++) {
        const pb_frame *frame = batch->frames[i];
        int64_t time_us = frame->arrived_us ? frame->arrived_us : position.time_ns / 1000;
        const arrival next = {CLAMP(time_us, 0, INT64_MAX / 2), frame};
        g_array_append_val(from->arrivals, next);
    }
}

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

static void on_refusals(void *context, natsMsg *taken)
{
    g_autoptr(natsMsg) message = taken;
    g_autoptr(pb_refusals) all = pb_refusals_unpack(bus_data(message));
    traffic_watch *watch = source_named(context, ELSEWHERE)->watch;
    for (size_t i = 0; all && i < all->n_refusals; i++) {
        const pb_refusal *one = all->refusals[i];
        traffic_watch_refuse(
            watch, &(traffic_refusal){g_get_real_time(),
                                      one->of_joins ? TRAFFIC_DENIED_JOINS : TRAFFIC_REFUSED_FRAMES,
                                      text_or_null(one->topic), text_or_null(one->sender),
                                      text_or_null(one->reason), one->count});
    }
}

/* A relay's clock may differ from ours, so its silence is measured on ours. */
static void catch_up(void *name G_GNUC_UNUSED, void *value, void *context G_GNUC_UNUSED)
{
    source *from = value;
    end_round(from);
    traffic_watch_advance(from->watch, from->latest_us + g_get_monotonic_time() - from->heard_us);
}

static bool tick(void *tenant, ferrule_error *error G_GNUC_UNUSED)
{
    lookout *post = tenant;
    if (follower_is_current(post->reader))
        g_hash_table_foreach(post->sources, catch_up, NULL);
    post->storable -= incident_store_drain(post->commons->service->bus, &post->incidents,
                                           post->storable, post->commons->incidents);
    return true;
}

static checkpoint_shelf shelf_of(const lookout *post)
{
    return (checkpoint_shelf){post->commons->service->bus, &post->commons->checkpoint_key,
                              LOOKOUT_NUMBER};
}

typedef struct {
    checkpoint_writer out;
    const char *relay;
} saving;

static bool save_record(void *context, const uint8_t *record, size_t size)
{
    saving *job = context;
    pb_checkpoint_piece *piece = job->out.piece;
    if (piece->n_traffic_records == 0)
        message_set_text(&piece->relay, job->relay);
    MESSAGE_APPEND(piece, traffic_records, ((ProtobufCBinaryData){size, g_memdup2(record, size)}));
    return checkpoint_grew(&job->out, size);
}

/* If no checkpoint can be written, the incidents are stored all the same. */
static pb_checkpoint_name *save(void *tenant, ferrule_error *error)
{
    lookout *post = tenant;
    saving job = {.out = checkpoint_begin(shelf_of(post), post->position, error)};
    bool written = true;
    GHashTableIter all;
    g_hash_table_iter_init(&all, post->sources);
    for (void *value; written && g_hash_table_iter_next(&all, NULL, &value);) {
        source *from = value;
        job.relay = from->name;
        end_round(from);
        written = traffic_watch_save(from->watch, save_record, &job) && checkpoint_flush(&job.out);
    }
    pb_checkpoint_name *name =
        checkpoint_end(&job.out, written && checkpoint_add_incidents(&job.out, &post->incidents));
    post->storable = post->incidents.length;
    post->changed = !name;
    post->saved_ms = clock_steady_ms();
    return name;
}

static bool load_piece(void *context, pb_checkpoint_piece *piece, ferrule_error *error)
{
    lookout *post = context;
    if (piece->stream_sequence)
        post->position = (follower_position){piece->stream_sequence, piece->stream_time_ns};
    for (size_t i = 0; i < piece->n_incidents; i++, post->storable++)
        g_queue_push_tail(&post->incidents, g_steal_pointer(&piece->incidents[i]));
    for (size_t i = 0; i < piece->n_traffic_records; i++)
        if (!traffic_watch_restore(source_named(post, piece->relay)->watch,
                                   bytes_of_field(piece->traffic_records[i]), error))
            return false;
    return true;
}

static void lookout_close(void *tenant)
{
    lookout *post = tenant;
    bus_listener_free(post->refusals);
    follower_free(post->reader);
    g_hash_table_unref(post->sources);
    g_queue_clear_full(&post->incidents, message_free);
    g_free(post);
}

static void *lookout_open(partition_commons *commons, uint32_t number G_GNUC_UNUSED,
                          const pb_checkpoint_name *checkpoint, ferrule_error *error)
{
    const service_context *service = commons->service;
    lookout *post = g_new(lookout, 1);
    *post = (lookout){.commons = commons,
                      .sources = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, source_free)};
    if ((checkpoint && !checkpoint_read(shelf_of(post), checkpoint, load_piece, post, error)) ||
        !(post->refusals = bus_listen(service->bus, service->loop, SUBJECT_REFUSALS, NULL,
                                      on_refusals, post, error))) {
        lookout_close(post);
        return NULL;
    }
    post->reader = follower_new(service->bus, service->loop,
                                &(follower_options){.stream = STREAM_TELEMETRY,
                                                    .subject = SUBJECT_TELEMETRY "*",
                                                    .after = post->position,
                                                    .on_message = on_batch,
                                                    .context = post});
    for (traffic_kind kind = 0; kind < TRAFFIC_KIND_COUNT; kind++)
        incidents_of(service->metrics, kind);
    return post;
}

static bool is_ready(const void *tenant, ferrule_error *problem)
{
    *problem = *follower_trouble(((const lookout *)tenant)->reader);
    return problem->status == FERRULE_OK;
}

static bool has_changed(const void *tenant)
{
    return ((const lookout *)tenant)->changed;
}

static bool must_save_now(const void *tenant)
{
    const lookout *post = tenant;
    return post->incidents.length > post->storable &&
           clock_steady_ms() - post->saved_ms >= LEAST_SAVE_INTERVAL_MS;
}

const tenant_kind lookout_kind = {lookout_open, lookout_close, tick, is_ready,
                                  has_changed,  must_save_now, save};

static void add_totals(void *name G_GNUC_UNUSED, void *value, void *context)
{
    traffic_totals *sum = context, one = traffic_watch_totals(((source *)value)->watch);
    sum->messages += one.messages;
    sum->baseline_topics += one.baseline_topics;
    sum->newcomer_topics += one.newcomer_topics;
    sum->forgotten_topics += one.forgotten_topics;
    sum->open_incidents += one.open_incidents;
    sum->withheld_incidents += one.withheld_incidents;
    sum->learning |= one.learning;
}

void lookout_measure(const void *tenant, metrics *registry)
{
    const lookout *post = tenant;
    traffic_totals sum = {0};
    if (post)
        g_hash_table_foreach(post->sources, add_totals, &sum);
#define GAUGE(name) "ferrule_anomalyd_traffic_" name
    const struct {
        const char *name, *help;
        uint64_t value;
    } gauges[] = {
        {GAUGE("watching"), "1 on the replica that watches the traffic.", post != NULL},
        {GAUGE("learning"), "1 while a broker's usual rates are not yet known.", sum.learning},
        {GAUGE("backlog_batches"), "Stored batches that it has yet to read.",
         post ? follower_backlog(post->reader) : 0},
        {GAUGE("messages"), "Messages ever watched, by any replica.", sum.messages},
        {GAUGE("baseline_topics"), "Topics in the baselines.", sum.baseline_topics},
        {GAUGE("newcomer_topics"), "Topics that are not yet in one.", sum.newcomer_topics},
        {GAUGE("forgotten_topics"), "Newcomers ever pushed out by others.", sum.forgotten_topics},
        {GAUGE("open_incidents"), "Traffic incidents now open.", sum.open_incidents},
        {GAUGE("withheld_incidents"), "Times that too many of one kind were open to open another.",
         sum.withheld_incidents},
    };
#undef GAUGE
    for (size_t i = 0; i < G_N_ELEMENTS(gauges); i++)
        *metrics_get(registry, gauges[i].name, gauges[i].help, NULL) = (int64_t)gauges[i].value;
}
