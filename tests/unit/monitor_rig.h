/* A monitor with a clock and a record of its incidents, for tests that tell a sensor's story. */
#ifndef TESTS_MONITOR_RIG_H
#define TESTS_MONITOR_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>
#include <math.h>

#include "common/ml/random.h"
#include "services/anomalyd/detect/monitor.h"

enum { MINUTE_MS = 60000, DAY_MINUTES = 1440 };

typedef struct {
    monitor *watcher;
    monitor_options options;
    random_source random;
    const char *topic;
    int64_t now_ms, interval_ms; /* it starts on a Monday at midnight, with a message a minute */
    GString *story;              /* "+t:spike -t:spike": incidents as they open and close */
    GString *transcript;         /* every field of every report */
    monitor_incident last;       /* without its strings */
} rig;

rig *rig_new(monitor_options options);
void rig_free(rig *bench);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rig, rig_free)

/* Each sends one message, after one interval. */
void rig_send(rig *bench, const char *format, ...) G_GNUC_PRINTF(2, 3);
void rig_send_bytes(rig *bench, const uint8_t *bytes, size_t size);

/* Sends bare numbers about `level`, with noise of deviation 0.1. */
void rig_hold(rig *bench, double level, int count);
double rig_noise(rig *bench);

/* Compares the story so far, and starts a new one. */
#define rig_expect(bench, expected)                                                                \
    do {                                                                                           \
        assert_string_equal(g_strchug((bench)->story->str), expected);                             \
        g_string_truncate((bench)->story, 0);                                                      \
    } while (0)

/* The monitor's saved records, each a GBytes. */
GPtrArray *rig_save(const rig *bench);

/* Replaces the monitor by one restored from its saved state. */
void rig_restart(rig *bench);

#endif
