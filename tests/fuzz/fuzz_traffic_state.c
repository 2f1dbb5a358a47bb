/* The input is records, split at 0xff. Each is restored into a watch, and then seen as a topic,
 * often enough for floods and channels. What is saved is restored with the input as edits. */
#include "common/sdk/core/crypto.h"
#include "services/anomalyd/traffic/watch.h"
#include "tests/fuzz/splice.h"

static bool restore(void *context, const uint8_t *record, size_t size)
{
    return traffic_watch_restore(context, (bytes){record, size}, NULL);
}

typedef struct {
    traffic_watch *watch;
    bytes edits;
} damage;

static bool restore_damaged(void *context, const uint8_t *record, size_t size)
{
    const damage *job = context;
    g_auto(spliced) edited =
        splice_sample((bytes){record, size}, &(bytes_reader){.rest = job->edits});
    restore(job->watch, edited.data, edited.size);
    return true;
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
        for (size_t turn = 0; turn <= data[start] / 43U * 15; turn++) {
            time_us += INT64_C(1000) * data[start + turn % MAX(length, 1)];
            traffic_watch_see(watch, &(traffic_sighting){time_us, topic, topic, length << 16});
        }
    }
    g_assert(traffic_watch_save(watch, restore, copy));
    traffic_watch_advance(copy, INT64_MAX);
    g_autoptr(traffic_watch) other = traffic_watch_new(&options);
    g_assert(traffic_watch_save(watch, restore_damaged, &(damage){other, {data, MIN(size, 12)}}));
    traffic_watch_see(other, &(traffic_sighting){time_us, "a", NULL, 1});
    traffic_watch_advance(other, INT64_MAX);
    return 0;
}
