/* Saving and restoring. Every record starts with the format's version and its type. The totals come
 * first. Each device is followed by its fields, then its relations, its incidents, and the metrics
 * of its Sparkplug BIRTH. Whatever can be counted again is not stored. */
#include "services/anomalyd/detect/codec.h"
#include "services/anomalyd/detect/monitor_private.h"

enum { STATE_VERSION = 2 }; /* 1 lacks the time at which a device was heard */

typedef enum {
    RECORD_TOTALS,
    RECORD_DEVICE,
    RECORD_FIELD,
    RECORD_RELATIONS,
    RECORD_INCIDENT,
    RECORD_METRIC,
} record_type;

static void code_totals(codec *record, monitor *watcher)
{
    monitor_totals *totals = &watcher->context.totals;
    CODEC_FIELD(record, totals->messages, UINT64_MAX);
    CODEC_FIELD(record, totals->readings, UINT64_MAX);
    CODEC_FIELD(record, totals->unreadable, UINT64_MAX);
    CODEC_FIELD(record, totals->over_limit, UINT64_MAX);
    if (!codec_number(record, watcher->turned_away != NULL, 1))
        return;
    g_autofree char *before = watcher->turned_away;
    watcher->turned_away = codec_text(record, before, MONITOR_MAX_TOPIC);
    codec_time(record, &watcher->turned_away_ms);
}

static void code_episode(codec *record, episode *current)
{
    CODEC_FIELD(record, current->cause, CAUSE_MODEL);
    CODEC_FIELD(record, current->ending, ENDING_COUNT - 1);
    CODEC_FIELD(record, current->latch, UINT16_MAX);
    CODEC_FIELD(record, current->age, UINT32_MAX);
    CODEC_FIELD(record, current->displaced, 1);
    codec_time(record, &current->began_ms);
    CODEC_DOUBLES(record, current->score);
}

static void code_series(codec *record, series *stream)
{
    for (size_t index = 0; index < EPISODE_SLOTS; index++)
        code_episode(record, &stream->episodes[index]);
    for (pending_reading *next = stream->pending; next < stream->pending + SERIES_PENDING; next++) {
        codec_time(record, &next->time_ms);
        CODEC_DOUBLES(record, next->wait);
        CODEC_FIELD(record, next->novel.cause, CAUSE_MODEL);
        CODEC_DOUBLES(record, next->novel.score);
    }
    CODEC_FIELD(record, stream->settling, SERIES_SETTLING);
    CODEC_FIELD(record, stream->model_votes, UINT16_MAX);
    CODEC_DOUBLES(record, stream->timing);
    CODEC_DOUBLES(record, stream->held);
    CODEC_DOUBLES(record, stream->meter);
    CODEC_DOUBLES(record, stream->track);
    CODEC_DOUBLES(record, stream->shift);
    CODEC_DOUBLES(record, stream->known);
    CODEC_FIELD(record, stream->signal.count, INT64_MAX);
    CODEC_DOUBLES(record, stream->signal.usual);
    CODEC_DOUBLES(record, stream->signal.steps);
    CODEC_DOUBLES(record, stream->signal.readings);
    CODEC_DOUBLES(record, stream->past.now);
    CODEC_DOUBLES(record, stream->past.slot_means);
    for (size_t slot = 0; slot < G_N_ELEMENTS(stream->past.slot_visits); slot++)
        CODEC_FIELD(record, stream->past.slot_visits[slot], UINT8_MAX);
}

static void code_field(codec *record, field *target)
{
    CODEC_FIELD(record, target->partner, RELATION_MAX_FIELDS - 1);
    CODEC_FIELD(record, target->message, UINT64_MAX);
    code_series(record, &target->stream);
}

static void code_relations(codec *record, const device *source)
{
    codec_doubles(record, source->relations, device_relation_count(source) * sizeof(relation));
}

static void code_incident(codec *record, const device *source, incident *event)
{
    guint last_field = source->fields->len - 1;
    CODEC_FIELD(record, event->cause, CAUSE_UNAVAILABLE);
    CODEC_FIELD(record, event->field, last_field);
    CODEC_FIELD(record, event->partner, last_field);
    CODEC_FIELD(record, event->joined, UINT32_MAX);
    CODEC_FIELD(record, event->reading, UINT64_MAX);
    CODEC_FIELD(record, event->message, UINT64_MAX);
    codec_time(record, &event->opened_ms);
    CODEC_DOUBLES(record, event->score);
    event->holders = 0;
    for (guint index = 0; index <= last_field; index++) {
        incident **holds = device_field(source, index)->holds;
        for (size_t hold = 0; hold < HOLD_COUNT; hold++) {
            bool is_free = !holds[hold] || holds[hold] == event;
            if (codec_number(record, holds[hold] == event, is_free)) {
                holds[hold] = event;
                event->holders++;
            }
        }
    }
    record->damaged |= event->holders == 0 || event->cause == CAUSE_NONE;
}

/* Returns a copy of the metric's name, to be freed. */
static char *code_metric(codec *record, sparkplug_metric *metric)
{
    CODEC_FIELD(record, metric->has_alias, 1);
    CODEC_FIELD(record, metric->alias, UINT64_MAX);
    CODEC_FIELD(record, metric->type, UINT32_MAX);
    return codec_text(record, metric->name, PAYLOAD_MAX_NAME);
}

typedef struct {
    codec record;
    monitor_writer write;
    void *context;
    bool failed;
} saver;

static codec *begin_record(saver *out, record_type type)
{
    out->record.used = 0;
    codec_number(&out->record, STATE_VERSION, 0);
    codec_number(&out->record, type, 0);
    return &out->record;
}

static void end_record(saver *out)
{
    out->failed = out->failed || !out->write(out->context, out->record.out, out->record.used);
}

static void save_device(saver *out, const device *source)
{
    g_free(codec_text(begin_record(out, RECORD_DEVICE), source->topic, 0));
    codec_number(&out->record, source->messages, 0);
    codec_time(&out->record, &(int64_t){source->heard_ms});
    end_record(out);
    for (guint index = 0; index < source->fields->len; index++) {
        g_free(codec_text(begin_record(out, RECORD_FIELD), device_field(source, index)->name, 0));
        code_field(&out->record, device_field(source, index));
        end_record(out);
    }
    if (source->relations) {
        code_relations(begin_record(out, RECORD_RELATIONS), source);
        end_record(out);
    }
    for (guint index = 0; index < source->incidents->len; index++) {
        code_incident(begin_record(out, RECORD_INCIDENT), source,
                      g_ptr_array_index(source->incidents, index));
        end_record(out);
    }
    for (guint index = 0; source->birth && index < source->birth->metrics->len; index++) {
        g_free(code_metric(begin_record(out, RECORD_METRIC),
                           g_ptr_array_index(source->birth->metrics, index)));
        end_record(out);
    }
}

bool monitor_save(const monitor *watcher, monitor_writer write, void *context)
{
    g_autofree uint8_t *buffer = g_malloc(CODEC_MAX_BYTES);
    saver out = {.record.out = buffer, .write = write, .context = context};
    code_totals(begin_record(&out, RECORD_TOTALS), (monitor *)watcher);
    end_record(&out);
    for (guint index = 0; index < watcher->devices->len && !out.failed; index++)
        save_device(&out, g_ptr_array_index(watcher->devices, index));
    return !out.failed;
}

static bool restore_totals(codec *record, monitor *watcher)
{
    code_totals(record, watcher);
    watcher->context.totals.open_incidents = watcher->turned_away != NULL;
    watcher->restoring = true;
    return true;
}

static bool restore_device(codec *record, monitor *watcher, uint64_t version)
{
    g_autofree char *topic = codec_text(record, NULL, MONITOR_MAX_TOPIC);
    if (record->damaged || g_hash_table_contains(watcher->by_topic, topic))
        return false;
    device *source = monitor_add_device(watcher, topic);
    CODEC_FIELD(record, source->messages, UINT64_MAX);
    if (version > 1)
        codec_time(record, &source->heard_ms);
    return true;
}

static bool restore_field(codec *record, monitor *watcher, device *source, uint64_t version)
{
    g_autofree char *name = codec_text(record, NULL, PAYLOAD_MAX_NAME);
    if (record->damaged || device_find_field(source, name) ||
        source->fields->len == MONITOR_MAX_FIELDS)
        return false;
    field *target = monitor_add_field(watcher, source, name);
    code_field(record, target);
    if (version == 1) /* the sender's clock stands in */
        source->heard_ms = MAX(source->heard_ms, pace_deadline(&target->stream.timing));
    watcher->context.totals.learning -=
        !series_is_learning(&target->stream, &watcher->context.settings);
    return true;
}

static bool restore_incident(codec *record, monitor *watcher, device *source)
{
    if (source->fields->len == 0)
        return false;
    incident *event = g_new0(incident, 1);
    g_ptr_array_add(source->incidents, event);
    code_incident(record, source, event);
    watcher->context.totals.open_incidents++;
    return true;
}

static bool restore_metric(codec *record, device *source)
{
    sparkplug_metric metric = {0};
    g_autofree char *name = code_metric(record, &metric);
    metric.name = name;
    if (!source->birth)
        source->birth = sparkplug_birth_new();
    sparkplug_birth_declare(source->birth, &metric);
    return true;
}

static bool restore_record(codec *record, monitor *watcher, uint64_t version)
{
    record_type type = (record_type)codec_number(record, 0, RECORD_METRIC);
    guint count = watcher->devices->len;
    device *source = count > 0 ? g_ptr_array_index(watcher->devices, count - 1) : NULL;
    if (type == RECORD_TOTALS)
        return !watcher->restoring && !source && restore_totals(record, watcher);
    if (type == RECORD_DEVICE)
        return watcher->restoring && restore_device(record, watcher, version);
    if (!source)
        return false;
    if (type == RECORD_FIELD)
        return restore_field(record, watcher, source, version);
    if (type == RECORD_INCIDENT)
        return restore_incident(record, watcher, source);
    if (type == RECORD_METRIC)
        return restore_metric(record, source);
    if (source->relations)
        code_relations(record, source);
    return source->relations != NULL;
}

bool monitor_restore(monitor *watcher, const uint8_t *record, size_t size, ferrule_error *error)
{
    codec reader = {.in = record, .size = size};
    uint64_t version = codec_number(&reader, 0, UINT64_MAX);
    if (!reader.damaged && (version < 1 || version > STATE_VERSION))
        return error_set(
            error, FERRULE_INVALID,
            "the detector's saved state has format %" G_GUINT64_FORMAT
            " and this release reads up to format %d; use the release that saved it, or "
            "discard it and let the series be learnt again",
            version, STATE_VERSION);
    if (restore_record(&reader, watcher, version) && !reader.damaged && reader.used == size)
        return true;
    return error_set(error, FERRULE_INVALID,
                     "the detector's saved state is damaged or out of order; discard it and let "
                     "the series be learnt again");
}
