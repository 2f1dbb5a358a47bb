/* Watches decrypted telemetry for sensor faults: payloads in, incidents out. It does no I/O and
 * reads no clock, and its results depend only on each series' readings and their order, so that
 * feeding the same messages again after a restore gives the same incidents. Not thread-safe. */
#ifndef ANOMALYD_MONITOR_H
#define ANOMALYD_MONITOR_H

#include <stddef.h>
#include <stdint.h>

#include "common/sdk/member/error.h"

typedef enum {
    FAULT_STUCK,
    FAULT_OFFSET,
    FAULT_DRIFT,
    FAULT_NOISE,
    FAULT_OUTLIER,
    FAULT_SPIKE,
    FAULT_SILENT,       /* the sensor stopped reporting, or reports that it is unavailable */
    FAULT_RELATION,     /* fields of one device no longer move together */
    FAULT_PATTERN,      /* unlike the series' own past, in none of the ways above */
    FAULT_SERIES_LIMIT, /* max_series was reached; the topic is the first one turned away */
    FAULT_KIND_COUNT,
} fault_kind;

/* "stuck", "offset", and so on. */
const char *fault_kind_name(fault_kind kind);

/* Reported twice: when it opens, and when it closes. It holds no reading, nor anything from
 * which one could be worked out. The strings last until the handler returns. */
typedef struct {
    const char *topic;
    const char *field;  /* "a.t" for nested JSON; "" for a bare number */
    fault_kind kind;    /* the closing report may name it better */
    const char *reason; /* one sentence for an engineer */
    double score;       /* 0 to 1 */
    uint64_t reading;   /* position in its series of the reading at which it began, from 0 */
    uint64_t readings_since;
    int64_t opened_ms;
    int64_t closed_ms;
    bool open;
} monitor_incident;

/* The detector's trained trees. They never change, so any number of monitors may share them. */
typedef struct monitor_engine monitor_engine;
MUST_CHECK monitor_engine *monitor_engine_new(void);
void monitor_engine_free(monitor_engine *engine);

enum {
    MONITOR_DEFAULT_LEARN = 200,
    MONITOR_LEAST_LEARN = 50,
    MONITOR_DEFAULT_MAX_SERIES = 10000,
    MONITOR_MAX_FIELDS = 1024, /* of one topic; more count as over the limit */
    MONITOR_MAX_TOPIC = 4096,  /* bytes; readings on a longer one count likewise */
};

typedef struct {
    uint32_t learn_readings; /* readings of a series before it can alarm; 0 for the default */
    uint32_t max_series;     /* 0 for the default */
    void (*on_incident)(void *context, const monitor_incident *incident);
    void *context;
    const monitor_engine *engine; /* borrowed; with NULL the monitor makes its own when needed */
} monitor_options;

/* Totals that are saved and restored with the monitor. */
typedef struct {
    uint64_t messages;
    uint64_t readings;
    uint64_t unreadable; /* messages with no number in them */
    uint64_t over_limit; /* readings dropped because max_series was reached */
    uint64_t series;
    uint64_t learning; /* series that cannot alarm yet */
    uint64_t open_incidents;
} monitor_totals;

typedef struct monitor monitor;

MUST_CHECK monitor *monitor_new(const monitor_options *options, ferrule_error *error);
void monitor_free(monitor *watcher);

/* A fault is reported 5 to 17 readings after it shows, since they tell which kind it is. The flush
 * fails if a loaded model has failed since the last one. */
void monitor_feed(monitor *watcher, const char *topic, int64_t time_ms, const uint8_t *data,
                  size_t size);
MUST_CHECK bool monitor_flush(monitor *watcher, ferrule_error *error);

/* Feeds a message that is already parsed, with NAN for a missing value. Returns how far its
 * readings go beyond anything in their series' past: from 0 to 1. */
double monitor_feed_row(monitor *watcher, const char *topic, int64_t time_ms,
                        const char *const *fields, const double *values, size_t count);

/* Says that every message up to `time_ms` has been fed, so that silence can be noticed. How often
 * it is called changes when a silence is reported, never the incident's `reading` or
 * `opened_ms`. Cheap enough to call after every batch. */
void monitor_advance(monitor *watcher, int64_t time_ms);

/* Says when the messages that follow were stored. At max_series, that clock decides which devices
 * have been quiet for long enough to give up their places; if it is never set, none does. */
void monitor_set_stream_time(monitor *watcher, int64_t time_ms);

/* Forgets what was learnt of a topic's field (all its fields, if `name` is NULL) and closes its
 * incidents. Returns how many series that was. */
size_t monitor_relearn(monitor *watcher, const char *topic, const char *name, int64_t time_ms);

/* Adds the verdicts of a model trained in the lab; NULL returns to the default detector alone.
 * The model is borrowed, may be shared by the monitors of one thread, and is not saved. */
struct lab_model;
void monitor_use_model(monitor *watcher, struct lab_model *model);

monitor_totals monitor_get_totals(const monitor *watcher);

/* Saves a flushed monitor as a run of versioned records, each under 64 KiB. */
typedef bool (*monitor_writer)(void *context, const uint8_t *record, size_t size);
MUST_CHECK bool monitor_save(const monitor *watcher, monitor_writer write, void *context);

/* Gives a new monitor one saved record. Call it for each, in the order they were written. After a
 * failure the monitor is good only for monitor_free. */
MUST_CHECK bool monitor_restore(monitor *watcher, const uint8_t *record, size_t size,
                                ferrule_error *error);

#endif
