/* A worker's end of its child. For one thread, which must outlive the child. */
#ifndef JOBS_RUNNER_H
#define JOBS_RUNNER_H

#include "common/runtime/jobs/job.h"

typedef struct {
    uint32_t workers, attempts, lease, time_limit, memory_megabytes;
} job_limits;

typedef struct {
    const job_service *service;
    const job_limits *limits;
    json_t *settings; /* an array, with each kind's section */
    json_t *paths;    /* that they name */
} runner_orders;

typedef struct runner runner;

/* `attend` is called a few times a second while the child works; false gives the work up. */
runner *runner_new(const runner_orders *orders, bool (*attend)(void *context), void *context);
void runner_free(runner *self);

/* Sees that there is a child, and that what it loaded is current. Returns the kind's edition. */
MUST_CHECK const char *runner_prepare(runner *self, int kind, ferrule_error *error);

/* NULL if the job gave no result. FERRULE_UNREACHABLE means that another attempt may do better. */
MUST_CHECK pb_job_result *runner_run(runner *self, const pb_job_request *request,
                                     ferrule_error *error);

#endif
