/* Counters and gauges that any thread may change, and their Prometheus text. */
#ifndef RUNTIME_METRICS_H
#define RUNTIME_METRICS_H

#include <stdatomic.h>

#include "common/runtime/message.h"

typedef _Atomic int64_t metric;
typedef struct metrics metrics;

metrics *metrics_new(void);
void metrics_free(metrics *registry);

/* The same name and labels give the same metric, which lasts as long as the registry. A name that
 * ends in _total is a counter. Labels are pairs of a name and a value, ended by NULL. */
metric *metrics_get(metrics *registry, const char *name, const char *help,
                    ...) G_GNUC_NULL_TERMINATED;

/* Of delays, from a millisecond to a minute. For one thread to observe. */
typedef struct histogram histogram;
histogram *metrics_add_histogram(metrics *registry, const char *name, const char *help);
void histogram_observe(histogram *delays, int64_t microseconds);

GString *metrics_render(metrics *registry);
void metrics_describe(metrics *registry, pb_service_status *status);

#endif
