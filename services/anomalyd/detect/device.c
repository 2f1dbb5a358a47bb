#include "services/anomalyd/detect/incidents.h"

#include <string.h>

enum { FIELDS_WORTH_A_TABLE = 8 };

static void field_free(void *target)
{
    g_free(((field *)target)->name);
    g_free(target);
}

device *device_new(const char *topic)
{
    size_t size = strlen(topic) + 1;
    device *source = g_malloc0(sizeof *source + size);
    memcpy(source->topic, topic, size);
    source->fields = g_ptr_array_new_full(1, field_free);
    source->incidents = g_ptr_array_new_with_free_func(g_free);
    return source;
}

void device_free(device *source)
{
    g_clear_pointer(&source->by_name, g_hash_table_unref);
    g_ptr_array_unref(source->fields);
    g_ptr_array_unref(source->incidents);
    sparkplug_birth_free(source->birth);
    g_free(source->relations);
    g_free(source);
}

field *device_find_field(device *source, const char *name)
{
    guint count = source->fields->len, tries = source->by_name ? 1 : count;
    for (guint tried = 0; tried < tries; tried++) {
        guint index = source->expected < count ? source->expected : 0;
        source->expected = index + 1;
        if (strcmp(device_field(source, index)->name, name) == 0)
            return device_field(source, index);
    }
    return source->by_name ? g_hash_table_lookup(source->by_name, name) : NULL;
}

size_t device_relation_count(const device *source)
{
    size_t related = MIN(source->fields->len, RELATION_MAX_FIELDS);
    return related < 2 ? 0 : relation_index(0, related);
}

field *device_add_field(device *source, const char *name)
{
    size_t had = device_relation_count(source);
    field *added = g_new0(field, 1);
    added->index = source->fields->len;
    added->name = g_strdup(name);
    g_ptr_array_add(source->fields, added);

    size_t needs = device_relation_count(source);
    if (needs > had) {
        source->relations = g_renew(relation, source->relations, needs);
        memset(source->relations + had, 0, (needs - had) * sizeof(relation));
    }
    if (source->fields->len == FIELDS_WORTH_A_TABLE)
        source->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    while (source->by_name && g_hash_table_size(source->by_name) < source->fields->len) {
        field *next = device_field(source, g_hash_table_size(source->by_name));
        g_hash_table_insert(source->by_name, next->name, next);
    }
    return added;
}

/* When the field will be reported silent: never, if it is so already or is still learning. */
static int64_t deadline_of(const field *target, const device_context *context)
{
    if (target->holds[HOLD_SILENCE] || series_is_learning(&target->stream, &context->settings))
        return INT64_MAX;
    return pace_deadline(&target->stream.timing);
}

/* In order of their deadlines, so that the result does not depend on when this is called. */
void device_notice_silence(device *source, device_context *context, int64_t time_ms)
{
    while (source->deadline_ms < time_ms) {
        field *first = NULL;
        source->deadline_ms = INT64_MAX;
        for (guint index = 0; index < source->fields->len; index++) {
            int64_t deadline_ms = deadline_of(device_field(source, index), context);
            if (deadline_ms < source->deadline_ms) {
                first = device_field(source, index);
                source->deadline_ms = deadline_ms;
            }
        }
        if (first && source->deadline_ms < time_ms)
            incidents_hold_silence(source, context, first, CAUSE_NO_MESSAGES, source->deadline_ms);
    }
}

void device_begin_message(device *source, device_context *context, int64_t time_ms)
{
    device_notice_silence(source, context, time_ms);
    source->messages++;
}

static void hear(device *source, device_context *context, field *target, bool has_reading,
                 int64_t time_ms)
{
    series *stream = &target->stream;
    bool learning = series_is_learning(stream, &context->settings);
    pace_hear(&stream->timing, time_ms, has_reading, learning);
    if (has_reading)
        incidents_release(source, context, target, HOLD_SILENCE, ENDING_RECOVERED, time_ms);
    else if (pace_is_unavailable(&stream->timing, learning))
        incidents_hold_silence(source, context, target, CAUSE_UNAVAILABLE, time_ms);
    source->deadline_ms = MIN(source->deadline_ms, pace_deadline(&stream->timing));
}

/* A model knows one sensor's scale, and raises false alarms on any other quantity. So it judges the
 * series whose field, or for a bare number whose topic, ends in that sensor's name. */
static bool is_modelled(const device *source, const field *target, const char *sensor)
{
    const char *name = *target->name ? target->name : source->topic;
    size_t size = strlen(name), wanted = strlen(sensor);
    return wanted == 0 ||
           (size >= wanted && g_ascii_strcasecmp(name + size - wanted, sensor) == 0 &&
            (size == wanted || strchr("./", name[size - wanted - 1])));
}

void device_take(device *source, device_context *context, field *target, double value,
                 int64_t taken_ms, int64_t time_ms)
{
    hear(source, context, target, !isnan(value), time_ms);
    if (isnan(value))
        return;
    bool was_learning = series_is_learning(&target->stream, &context->settings);
    context->settings.model_applies =
        context->settings.model && is_modelled(source, target, context->settings.model_sensor);
    double score = series_add(&target->stream, &context->settings, taken_ms, value);
    context->score = MAX(context->score, score);
    context->totals.readings++;
    context->totals.learning -=
        was_learning && !series_is_learning(&target->stream, &context->settings);
    target->message = source->messages;
    source->deadline_ms = MIN(source->deadline_ms, pace_deadline(&target->stream.timing));
    incidents_follow(source, context, target, time_ms);
}

void device_hear_all(device *source, device_context *context, int64_t time_ms)
{
    for (guint index = 0; index < source->fields->len; index++) {
        field *target = device_field(source, index);
        if (target->message != source->messages && target->stream.timing.missing == 0)
            hear(source, context, target, true, time_ms);
    }
}

void device_mark_dead(device *source, device_context *context, int64_t time_ms)
{
    for (guint index = 0; index < source->fields->len; index++)
        if (device_field(source, index)->stream.signal.count > 0)
            incidents_hold_silence(source, context, device_field(source, index), CAUSE_UNAVAILABLE,
                                   time_ms);
}

static bool can_relate(const device *source, const field *target)
{
    return target->message == source->messages && target->stream.signal.usual.between > 0 &&
           !counter_is_one(&target->stream.meter);
}

/* Counts each field's broken relations. One that is at fault already takes the blame for them. */
static void judge_relations(device *source, const device_context *context, field **fields,
                            size_t count, unsigned *blame)
{
    for (size_t later = 1; later < count; later++) {
        for (size_t earlier = 0; earlier < later; earlier++) {
            field *x = fields[earlier], *y = fields[later];
            bool x_faulty = series_is_faulty(&x->stream), y_faulty = series_is_faulty(&y->stream);
            if (!relation_judge(&source->relations[relation_index(x->index, y->index)],
                                &x->stream.signal, &y->stream.signal,
                                context->settings.learn_readings, !x_faulty && !y_faulty))
                continue;
            blame[earlier] += x_faulty ? RELATION_MAX_FIELDS : 1;
            blame[later] += y_faulty ? RELATION_MAX_FIELDS : 1;
            x->partner = y->index;
            y->partner = x->index;
        }
    }
}

void device_end_message(device *source, device_context *context, int64_t time_ms)
{
    if (!source->relations)
        return;
    field *fields[RELATION_MAX_FIELDS];
    unsigned blame[RELATION_MAX_FIELDS] = {0};
    size_t count = 0, worst = 0;
    for (guint index = 0; index < MIN(source->fields->len, RELATION_MAX_FIELDS); index++)
        if (can_relate(source, device_field(source, index)))
            fields[count++] = device_field(source, index);
    judge_relations(source, context, fields, count, blame);
    for (size_t index = 1; index < count; index++)
        if (blame[index] >= blame[worst])
            worst = index;
    if (count == 0 || blame[worst] == 0)
        return;
    series_report(&fields[worst]->stream, (finding){CAUSE_RELATION, 0.8});
    incidents_follow(source, context, fields[worst], time_ms);
}

void device_relearn(device *source, device_context *context, field *target, int64_t time_ms)
{
    for (size_t hold = 0; hold < HOLD_COUNT; hold++)
        incidents_release(source, context, target, hold, ENDING_RELEARNT, time_ms);
    context->totals.learning += !series_is_learning(&target->stream, &context->settings);
    target->stream = (series){0};
    size_t related = MIN(source->fields->len, RELATION_MAX_FIELDS), own = target->index;
    for (size_t other = 0; other < related && own < related; other++)
        if (other != own)
            source->relations[relation_index(MIN(own, other), MAX(own, other))] = (relation){0};
}

void device_retire(device *source, device_context *context, int64_t time_ms)
{
    device_notice_silence(source, context, time_ms);
    for (guint index = 0; index < source->fields->len; index++) {
        field *target = device_field(source, index);
        for (size_t hold = 0; hold < HOLD_COUNT; hold++)
            incidents_release(source, context, target, hold, ENDING_FORGOTTEN, time_ms);
        context->totals.learning -= series_is_learning(&target->stream, &context->settings);
        context->totals.series--;
    }
}
