/* The input is messages, split at 0xff, each sent on a plain topic and as Sparkplug. It is also
 * taken as edits to a SenML pack and to a Sparkplug message, which random bytes seldom are. */
#include <glib.h>

#include "services/anomalyd/detect/monitor.h"
#include "tests/fuzz/splice.h"

static const char senml[] =
    "[{\"bn\":\"p/\",\"bt\":1.7e9,\"bv\":1,\"bs\":2,\"n\":\"t\",\"t\":-5,\"v\":1.5},"
    "{\"n\":\"on\",\"vb\":true},{\"n\":\"kwh\",\"s\":7}]";
/* An Int32 "t" with alias 1, and then that alias alone. */
static const char sparkplug[] =
    "\x08\x01\x12\x09\x0a\x01t\x10\x01\x20\x03\x50\x07\x12\x04\x10\x01\x50\x08";

static void feed(monitor *watcher, int64_t time_ms, bytes message)
{
    static const char *const topics[] = {"plain", "spBv1.0/g/NBIRTH/n", "spBv1.0/g/NDATA/n",
                                         "spBv1.0/g/NDEATH/n"};
    monitor_set_stream_time(watcher, time_ms);
    for (size_t index = 0; index < G_N_ELEMENTS(topics); index++)
        monitor_feed(watcher, topics[index], time_ms, message.data, message.size);
}

static void feed_edited(monitor *watcher, const char *sample, bytes edits)
{
    g_auto(spliced) message = splice_sample(bytes_of_text(sample), &(bytes_reader){.rest = edits});
    feed(watcher, 0, bytes_of_spliced(message));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static monitor_engine *engine;
    if (!engine)
        engine = monitor_engine_new();
    monitor *watcher = monitor_new(&(monitor_options){.max_series = 6, .engine = engine}, NULL);
    feed_edited(watcher, senml, (bytes){data, size});
    feed_edited(watcher, sparkplug, (bytes){data, size});
    for (size_t start = 0, length; start < size; start += length + 1) {
        const uint8_t *end = memchr(data + start, 0xff, size - start);
        length = end ? (size_t)(end - data) - start : size - start;
        feed(watcher, (int64_t)start * 100000, (bytes){data + start, length});
    }
    monitor_free(watcher);
    return 0;
}
