/* Durable jobs over NATS: what a kind of job implements, and a service's main() for them.
 *
 * Jobs parse what strangers wrote, so the service runs none itself. Each worker has a child, which
 * is given only the kinds' own settings and calls `open`; each job runs in a fork of that child,
 * within limits of time and memory. Both can read the paths in those settings and the system's
 * libraries, and nothing else; a job can open no socket. When one of those paths changes, the child
 * is replaced. */
#ifndef JOBS_JOB_H
#define JOBS_JOB_H

#include <ferrule/v1/job.pb-c.h>

#include "common/runtime/config.h"
#include "common/runtime/message.h"

MESSAGE_TYPE(JobAlert, job_alert)
MESSAGE_TYPE(JobFile, job_file)
MESSAGE_TYPE(JobRequest, job_request)
MESSAGE_TYPE(JobResult, job_result)

enum {
    JOB_MAX_BYTES = 256 << 20, /* of a request, and of a result */
    JOB_MAX_FILES = 100 * 1000,
    JOB_MAX_KINDS = 4,
};

typedef struct {
    const char *name;           /* in JobRequest.kind; also its section of the configuration */
    const config_field *fields; /* of that section */
    size_t settings_size;

    /* Results depend only on the parameters, the files' content and the edition, so they are kept
     * and reused. Such a job is not told its files' names. */
    bool cached;
    /* Optional: loads what jobs share, and starts no thread. `*edition` may get a text that changes
     * whenever results would, such as a model's hash. If this fails, each job fails with its error.
     * The state is never freed. */
    void *(*open)(const void *settings, char **edition, ferrule_error *error);
    /* Fills in the result's content, findings and alerts. The current folder is empty, writable and
     * this job's alone. A failure is final; a crash is retried. */
    bool (*run)(const void *settings, void *state, const pb_job_request *request,
                pb_job_result *result, ferrule_error *error);
} job_kind;

typedef struct {
    const char *name; /* "vulnd" */
    const char *summary;
    const job_kind *kinds[JOB_MAX_KINDS + 1]; /* ended by NULL */
} job_service;

int job_service_main(const job_service *service, int argc, char **argv);

/* A request that owns all that is added to it. `parameters` is the kind's own message. */
pb_job_request *job_request_new(const char *kind, const void *parameters);
void job_request_add(pb_job_request *request, const char *name, bytes content);

/* Whether a request may hold a file of that name. */
bool job_name_is_valid(const char *name);

#endif
