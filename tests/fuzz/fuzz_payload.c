/* The input is messages, split at 0xff, each sent on a plain topic and as Sparkplug. */
#include <glib.h>

#include "services/anomalyd/detect/monitor.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const topics[] = {"plain", "spBv1.0/g/NDATA/n", "spBv1.0/g/NBIRTH/n"};
    static monitor_engine *engine;
    if (!engine)
        engine = monitor_engine_new();
    monitor *watcher = monitor_new(&(monitor_options){.max_series = 64, .engine = engine}, NULL);
    for (size_t start = 0, length; start < size; start += length + 1) {
        const uint8_t *end = memchr(bytes + start, 0xff, size - start);
        length = end ? (size_t)(end - bytes) - start : size - start;
        for (size_t index = 0; index < G_N_ELEMENTS(topics); index++)
            monitor_feed(watcher, topics[index], (int64_t)start * 1000, bytes + start, length);
    }
    monitor_free(watcher);
    return 0;
}
