#include "services/anomalyd/detect/monitor_private.h"

/* Looking for silence visits every device, so it is done only this often. */
enum { SILENCE_CHECK_MS = 1000 };

monitor *monitor_new(const monitor_options *options, ferrule_error *error)
{
    if (options->learn_readings > 0 && options->learn_readings < MONITOR_LEAST_LEARN) {
        error_format(error, FERRULE_INVALID,
                     "%u readings are too few to learn a series from; give at least %d",
                     options->learn_readings, MONITOR_LEAST_LEARN);
        return NULL;
    }
    monitor *watcher = g_new0(monitor, 1);
    device_context *context = &watcher->context;
    context->options = *options;
    if (options->max_series == 0)
        context->options.max_series = MONITOR_DEFAULT_MAX_SERIES;
    context->settings.learn_readings =
        options->learn_readings ? options->learn_readings : MONITOR_DEFAULT_LEARN;
    context->settings.engine = options->engine;
    watcher->devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_free);
    watcher->by_topic = g_hash_table_new(g_str_hash, g_str_equal);
    watcher->next_silence_check_ms = INT64_MIN;
    return watcher;
}

void monitor_free(monitor *watcher)
{
    if (!watcher)
        return;
    if (!watcher->context.options.engine)
        monitor_engine_free((monitor_engine *)watcher->context.settings.engine);
    g_hash_table_unref(watcher->by_topic);
    g_ptr_array_unref(watcher->devices);
    payload_clear(&watcher->parsed);
    g_free(watcher->turned_away);
    g_free(watcher);
}

device *monitor_add_device(monitor *watcher, const char *topic)
{
    device *source = device_new(topic);
    source->heard_ms = watcher->stream_ms;
    g_ptr_array_add(watcher->devices, source);
    g_hash_table_insert(watcher->by_topic, source->topic, source);
    return source;
}

field *monitor_add_field(monitor *watcher, device *source, const char *name)
{
    device_context *context = &watcher->context;
    if (!context->settings.engine)
        context->settings.engine = monitor_engine_new();
    context->totals.series++;
    context->totals.learning++;
    return device_add_field(source, name);
}

static field *admit(monitor *watcher, device *source, const payload_reading *reading)
{
    if (source->fields->len < MONITOR_MAX_FIELDS && monitor_find_place(watcher, source->topic))
        return monitor_add_field(watcher, source, reading->name);
    watcher->context.totals.over_limit += isnan(reading->value) == 0;
    return NULL;
}

/* A name becomes a series with its first number, unless `declared` says that numbers will come. */
static bool starts_series(const payload_reading *reading, bool declared)
{
    return (declared || !isnan(reading->value)) && g_utf8_validate(reading->name, -1, NULL);
}

static device *admit_device(monitor *watcher, const char *topic, bool declared)
{
    size_t wanted = 0;
    for (size_t index = 0; index < watcher->parsed.count; index++)
        wanted += starts_series(&watcher->parsed.readings[index], declared);
    if (wanted == 0)
        return NULL;
    if (strlen(topic) <= MONITOR_MAX_TOPIC && monitor_find_place(watcher, topic))
        return monitor_add_device(watcher, topic);
    watcher->context.totals.over_limit += wanted;
    return NULL;
}

static void count_message(monitor *watcher)
{
    const payload *parsed = &watcher->parsed;
    size_t first = 0;
    while (first < parsed->count && isnan(parsed->readings[first].value))
        first++;
    watcher->context.score = 0;
    watcher->context.totals.messages++;
    watcher->context.totals.unreadable += first == parsed->count;
    watcher->context.totals.over_limit += parsed->dropped;
}

/* Hands the parsed readings to the topic's device, which may be NULL so far, and returns it. */
static device *deliver(monitor *watcher, device *source, const char *topic, bool declared)
{
    const payload *parsed = &watcher->parsed;
    device_context *context = &watcher->context;
    count_message(watcher);
    if (!source)
        source = admit_device(watcher, topic, declared);
    if (!source || parsed->count == 0)
        return source;
    source->heard_ms = watcher->stream_ms;
    device_begin_message(source, context, parsed->time_ms);
    for (size_t index = 0; index < parsed->count; index++) {
        const payload_reading *reading = &parsed->readings[index];
        field *target = device_find_field(source, reading->name);
        if (!target && starts_series(reading, declared))
            target = admit(watcher, source, reading);
        if (target)
            device_take(source, context, target, reading->value, reading->time_ms, parsed->time_ms);
    }
    device_end_message(source, context, parsed->time_ms);
    return source;
}

static void feed_sparkplug(monitor *watcher, const char *topic, const uint8_t *data, size_t size)
{
    g_autofree char *data_topic = NULL;
    sparkplug_verb verb = sparkplug_read_topic(topic, &data_topic);
    device *source = data_topic ? g_hash_table_lookup(watcher->by_topic, data_topic) : NULL;
    g_autoptr(sparkplug_birth) birth = verb == SPARKPLUG_BIRTH ? sparkplug_birth_new() : NULL;
    sparkplug_birth *known = source && !birth ? source->birth : birth;
    int64_t time_ms = watcher->parsed.time_ms;

    bool readable = (verb == SPARKPLUG_BIRTH || verb == SPARKPLUG_DATA) &&
                    sparkplug_parse(&watcher->parsed, verb, known, data, size) == PAYLOAD_READINGS;
    source = deliver(watcher, source, data_topic, birth != NULL);
    if (!source)
        return;
    device_notice_silence(source, &watcher->context, time_ms);
    if (verb == SPARKPLUG_DEATH)
        device_mark_dead(source, &watcher->context, time_ms);
    if (readable)
        device_hear_all(source, &watcher->context, time_ms);
    if (readable && birth) {
        sparkplug_birth_free(source->birth);
        source->birth = g_steal_pointer(&birth);
    }
}

/* "unavailable" in place of a whole message goes for every field. */
static void add_missing_readings(payload *parsed, const device *source)
{
    for (guint index = 0; index < (source ? source->fields->len : 1); index++) {
        const char *name = source ? device_field(source, index)->name : "";
        payload_add(parsed, name, strlen(name), NAN, parsed->time_ms);
    }
}

void monitor_feed(monitor *watcher, const char *topic, int64_t time_ms, const uint8_t *data,
                  size_t size)
{
    if (sparkplug_owns(topic)) {
        payload_start(&watcher->parsed, time_ms);
        feed_sparkplug(watcher, topic, data, size);
        return;
    }
    device *source = g_hash_table_lookup(watcher->by_topic, topic);
    bool unavailable = payload_parse(&watcher->parsed, data, size, time_ms) == PAYLOAD_UNAVAILABLE;
    if (unavailable)
        add_missing_readings(&watcher->parsed, source);
    deliver(watcher, source, topic, unavailable);
}

double monitor_feed_row(monitor *watcher, const char *topic, int64_t time_ms,
                        const char *const *fields, const double *values, size_t count)
{
    payload_start(&watcher->parsed, time_ms);
    for (size_t index = 0; index < count; index++)
        payload_add(&watcher->parsed, fields[index], strlen(fields[index]), values[index], time_ms);
    deliver(watcher, g_hash_table_lookup(watcher->by_topic, topic), topic, false);
    return watcher->context.score;
}

bool monitor_flush(monitor *watcher, ferrule_error *error)
{
    ferrule_error *failure = &watcher->context.settings.model_failure;
    ferrule_status status = failure->status;
    failure->status = FERRULE_OK;
    return status == FERRULE_OK || error_set(error, status, "%s", failure->message);
}

void monitor_advance(monitor *watcher, int64_t time_ms)
{
    if (time_ms < watcher->next_silence_check_ms &&
        time_ms >= watcher->next_silence_check_ms - SILENCE_CHECK_MS)
        return;
    watcher->next_silence_check_ms = MIN(time_ms, INT64_MAX - SILENCE_CHECK_MS) + SILENCE_CHECK_MS;
    for (guint index = 0; index < watcher->devices->len; index++)
        device_notice_silence(g_ptr_array_index(watcher->devices, index), &watcher->context,
                              time_ms);
    monitor_review_limit(watcher, time_ms); /* it may have been restored with a higher limit */
}

size_t monitor_relearn(monitor *watcher, const char *topic, const char *name, int64_t time_ms)
{
    device *source = g_hash_table_lookup(watcher->by_topic, topic);
    size_t count = 0;
    watcher->next_expiry_ms = 0; /* its pace is forgotten too */
    if (source)
        device_notice_silence(source, &watcher->context, time_ms);
    for (guint index = 0; source && index < source->fields->len; index++) {
        if (name && strcmp(name, device_field(source, index)->name) != 0)
            continue;
        device_relearn(source, &watcher->context, device_field(source, index), time_ms);
        count++;
    }
    return count;
}

monitor_totals monitor_get_totals(const monitor *watcher)
{
    return watcher->context.totals;
}
