/* The input says which bytes of a real saved state to change. Whatever restores must then run. */
#include <glib.h>

#include "services/anomalyd/detect/monitor.h"

static void feed(monitor *watcher, int first, int count)
{
    for (int index = first; index < first + count; index++) {
        char text[64];
        int length = g_snprintf(text, sizeof text, "{\"a\":%d,\"b\":%d}",
                                index * index % 7 + (index / 70 % 2) * 90, index % 5);
        monitor_feed(watcher, "topic", index * 600000LL, (const uint8_t *)text, (size_t)length);
    }
}

static bool keep_record(void *records, const uint8_t *record, size_t size)
{
    g_ptr_array_add(records, g_bytes_new(record, size));
    return true;
}

static bool restore_changed(monitor *watcher, const GPtrArray *records, guint which,
                            const uint8_t *changes, size_t size)
{
    size_t length;
    const void *original = g_bytes_get_data(records->pdata[which], &length);
    g_autofree uint8_t *record = g_memdup2(original, length);
    for (size_t at = 0; at + 4 <= size; at += 4)
        if (changes[at] % records->len == which)
            record[(size_t)(changes[at + 1] << 8 | changes[at + 2]) % length] = changes[at + 3];
    return monitor_restore(watcher, record, length, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static monitor_options options = {.learn_readings = MONITOR_LEAST_LEARN};
    static GPtrArray *records;
    if (!records) {
        options.engine = monitor_engine_new();
        records = g_ptr_array_new();
        monitor *original = monitor_new(&options, NULL);
        feed(original, 0, 90);
        g_assert_true(monitor_save(original, keep_record, records));
        monitor_free(original);
    }
    monitor *watcher = monitor_new(&options, NULL);
    guint restored = 0;
    while (restored < records->len && restore_changed(watcher, records, restored, bytes, size))
        restored++;
    if (restored == records->len) {
        feed(watcher, 90, 80);
        monitor_advance(watcher, INT64_MAX);
        monitor_relearn(watcher, "topic", NULL, 0);
    }
    monitor_free(watcher);
    return 0;
}
