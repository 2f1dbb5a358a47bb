/* A spool, a thread that empties it into a sink, and one that keeps it synced. What it has accepted
 * reaches the sink at least once, in order. */
#ifndef RUNTIME_PUMP_H
#define RUNTIME_PUMP_H

#include "common/runtime/metrics.h"

typedef struct {
    const char *name; /* for metrics */
    const char *spool_path;
    uint32_t spool_megabytes;
    metrics *registry;

    /* From any thread: the spool is nearly full, so stop the source; or there is room again. */
    void (*on_pressure)(void *source, bool full);
    void *source;

    /* On the pump's thread. A round is some calls of `take`, and then calls of `deliver` until one
     * succeeds. The first round is empty. Records stay valid until their round ends. */
    void (*take)(void *sink, bytes record);
    bool (*deliver)(void *sink, ferrule_error *error);
    void *sink;
} pump_options;

typedef struct pump pump;

MUST_CHECK pump *pump_new(const pump_options *options, ferrule_error *error);

/* Delivers what it can for a few seconds. After that it only accepts, and calls nobody but a source
 * that overfills it. */
void pump_finish(pump *flow);
void pump_free(pump *flow);

/* From one thread at a time: room for a record, which is then filled and committed.
 *
 * The source has a quarter of the spool in which to stop. Should it overrun even that, the process
 * ends here: Paho acknowledges a message whatever its callback returns, and this is the only way to
 * leave one with the broker. */
uint8_t *pump_reserve(pump *flow, size_t size);
void pump_commit(pump *flow, size_t size);

MUST_CHECK bool pump_is_ready(pump *flow, ferrule_error *problem);

#endif
