/* The input is records, split at 0xff. Each is restored into a watch, and then seen as a topic. */
#include "common/sdk/core/crypto.h"
#include "services/anomalyd/traffic/watch.h"

static bool restore(void *context, const uint8_t *record, size_t size)
{
    return traffic_watch_restore(context, (bytes){record, size}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const traffic_options options = {.max_topics = 12, .learn_seconds = 1};
    g_assert(crypto_start());
    g_autoptr(traffic_watch) watch = traffic_watch_new(&options),
                             copy = traffic_watch_new(&options);
    int64_t time_us = 0;
    for (size_t start = 0, length; start < size; start += length + 1) {
        const uint8_t *end = memchr(data + start, 0xff, size - start);
        length = end ? (size_t)(end - data) - start : size - start;
        restore(watch, data + start, length);
        g_autofree char *topic = g_strndup((const char *)data + start, length);
        time_us += (INT64_C(1) << data[start] % 43) - 1000;
        traffic_watch_see(watch, &(traffic_sighting){time_us, topic, topic, length << 16});
    }
    g_assert(traffic_watch_save(watch, restore, copy));
    traffic_watch_advance(copy, INT64_MAX);
    return 0;
}
