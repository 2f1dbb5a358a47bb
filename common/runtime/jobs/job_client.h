/* Submitting jobs and collecting their results: what --remote does. */
#ifndef JOBS_JOB_CLIENT_H
#define JOBS_JOB_CLIENT_H

#include "common/runtime/jobs/job.h"

typedef struct job_client job_client;

/* For the service of that name, in the deployment in `directory`. */
MUST_CHECK job_client *job_client_open(const char *directory, const char *service,
                                       ferrule_error *error);
void job_client_close(job_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(job_client, job_client_close)

/* Returns the job's id once the job is stored. Submit several before waiting, and replicas share
 * them. */
MUST_CHECK char *job_submit(job_client *client, const pb_job_request *request,
                            ferrule_error *error);

/* NULL, with the reason, if the job failed or was lost, or no replica has answered for 30 s. */
MUST_CHECK pb_job_result *job_await(job_client *client, const char *id, ferrule_error *error);

/* All of that, for one job. */
MUST_CHECK pb_job_result *job_run(const char *directory, const char *service,
                                  const pb_job_request *request, ferrule_error *error);

#endif
