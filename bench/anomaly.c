/* The C side of bench/anomaly.py: feeds payloads, one a line in a file, to many series. */
#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "services/anomalyd/detect/monitor.h"

enum { WARM_UP = 300, INTERVAL_MS = 60000, STAGGER = 13 };

typedef struct {
    monitor *watcher;
    char **topics, **payloads;
    size_t payload_count;
} workload;

/* Each series reads the payloads from a place of its own. */
static void feed(const workload *work, size_t series, size_t round)
{
    const char *payload = work->payloads[(series * STAGGER) % (work->payload_count / 2) + round];
    monitor_feed(work->watcher, work->topics[series], (int64_t)round * INTERVAL_MS,
                 (const uint8_t *)payload, strlen(payload));
}

static double resident_bytes(void)
{
    g_autofree char *pages = NULL; /* "size resident shared ..." */
    if (!g_file_get_contents("/proc/self/statm", &pages, NULL, NULL))
        return NAN;
    return g_ascii_strtod(strchr(pages, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

static bool count_bytes(void *total, const uint8_t *record G_GNUC_UNUSED, size_t size)
{
    *(size_t *)total += size;
    return true;
}

static bool measure(const workload *work, size_t series_count, size_t rounds)
{
    double bytes_before = resident_bytes();
    for (size_t series = 0; series < series_count; series++)
        for (size_t round = 0; round < WARM_UP; round++)
            feed(work, series, round);

    clock_t start = clock();
    for (size_t round = WARM_UP; round < WARM_UP + rounds; round++) {
        for (size_t series = 0; series < series_count; series++)
            feed(work, series, round);
        monitor_advance(work->watcher, (int64_t)round * INTERVAL_MS);
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;

    size_t saved = 0;
    if (!monitor_save(work->watcher, count_bytes, &saved) ||
        monitor_get_totals(work->watcher).learning > 0)
        return false;
    printf("{\"rate\": %.0f, \"resident_bytes\": %.0f, \"saved_bytes\": %zu}\n",
           (double)(series_count * rounds) / seconds,
           (resident_bytes() - bytes_before) / (double)series_count, saved / series_count);
    return true;
}

int main(int argc, char **argv)
{
    size_t series_count = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    size_t rounds = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
    g_autofree char *text = NULL;
    if (series_count == 0 || !g_file_get_contents(argv[1], &text, NULL, NULL)) {
        fprintf(stderr, "Usage: %s PAYLOAD_FILE SERIES ROUNDS\n", argv[0]);
        return 2;
    }
    g_auto(GStrv) payloads = g_strsplit_set(text, "\n", -1);
    g_auto(GStrv) topics = g_new0(char *, series_count + 1);
    for (size_t series = 0; series < series_count; series++)
        topics[series] = g_strdup_printf("plant/line%zu/sensor%zu", series % 50, series);
    monitor_engine *engine = monitor_engine_new();
    monitor_options options = {.max_series = (uint32_t)series_count, .engine = engine};
    workload work = {monitor_new(&options, NULL), topics, payloads, g_strv_length(payloads)};
    bool measured =
        work.payload_count > 2 * (WARM_UP + rounds) && measure(&work, series_count, rounds);
    monitor_free(work.watcher);
    monitor_engine_free(engine);
    return measured ? 0 : 1;
}
