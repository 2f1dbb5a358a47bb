/* A thread that takes one job at a time from the queue, and sees it through. */
#ifndef JOBS_WORKER_H
#define JOBS_WORKER_H

#include "common/runtime/jobs/queue.h"
#include "common/runtime/jobs/runner.h"
#include "common/runtime/service.h"

typedef struct {
    const service_context *context;
    job_queue *queue;
    runner_orders orders;
    const char *cache_secret; /* that replicas share and clients do not; or NULL */
    histogram *durations;
    GMutex durations_lock;
    _Atomic bool may_take; /* the queue exists */
    _Atomic bool stopping; /* jobs under way go back to the queue */
} worker_commons;

/* It ends soon after `stopping` is set. */
GThread *worker_start(worker_commons *commons);

#endif
