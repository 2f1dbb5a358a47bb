#include "tests/unit/monitor_rig.h"

static void on_incident(void *context, const monitor_incident *report)
{
    rig *bench = context;
    bench->last = *report;
    g_string_append_printf(bench->story, " %c%s:%s", report->open ? '+' : '-', report->field,
                           fault_kind_name(report->kind));
    g_string_append_printf(bench->transcript,
                           "%s %s %d %g %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT
                           " %" G_GINT64_FORMAT " %s\n",
                           report->topic, report->field, report->kind, report->score,
                           report->reading, report->opened_ms, report->closed_ms, report->reason);
}

rig *rig_new(monitor_options options)
{
    rig *bench = g_new(rig, 1);
    options.on_incident = on_incident;
    options.context = bench;
    *bench = (rig){.watcher = monitor_new(&options, NULL),
                   .options = options,
                   .topic = "plant/sensor",
                   .now_ms = 1704067200000,
                   .interval_ms = MINUTE_MS,
                   .story = g_string_new(NULL),
                   .transcript = g_string_new(NULL)};
    assert_non_null(bench->watcher);
    return bench;
}

void rig_free(rig *bench)
{
    monitor_free(bench->watcher);
    g_string_free(bench->story, TRUE);
    g_string_free(bench->transcript, TRUE);
    g_free(bench);
}

void rig_send_bytes(rig *bench, const uint8_t *bytes, size_t size)
{
    bench->now_ms += bench->interval_ms;
    monitor_set_stream_time(bench->watcher, bench->now_ms);
    monitor_feed(bench->watcher, bench->topic, bench->now_ms, bytes, size);
}

void rig_send(rig *bench, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    rig_send_bytes(bench, (const uint8_t *)text, strlen(text));
}

double rig_noise(rig *bench)
{
    return 0.1 * random_normal(&bench->random);
}

void rig_hold(rig *bench, double level, int count)
{
    for (int index = 0; index < count; index++)
        rig_send(bench, "%.3f", level + rig_noise(bench));
}

static bool keep_record(void *records, const uint8_t *record, size_t size)
{
    g_ptr_array_add(records, g_bytes_new(record, size));
    return true;
}

GPtrArray *rig_save(const rig *bench)
{
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    assert_true(monitor_save(bench->watcher, keep_record, records));
    return records;
}

void rig_restart(rig *bench)
{
    g_autoptr(GPtrArray) records = rig_save(bench);
    monitor_free(bench->watcher);
    bench->watcher = monitor_new(&bench->options, NULL);
    for (guint index = 0; index < records->len; index++) {
        size_t size;
        const uint8_t *record = g_bytes_get_data(records->pdata[index], &size);
        assert_true(monitor_restore(bench->watcher, record, size, NULL));
    }
}
