/* --remote: a question and a file go to malxd as one job. */
#ifndef MALXD_CLI_REMOTE_H
#define MALXD_CLI_REMOTE_H

#include "common/runtime/jobs/job_client.h"
#include "services/malxd/scan.h"

enum { REMOTE_LARGEST_FILE = JOB_MAX_BYTES - (1 << 20) };

/* Returns the job's id. With no `path`, there is no file. */
MUST_CHECK char *remote_submit(job_client *client, const pb_malware_query *query, const char *path,
                               bytes content, ferrule_error *error);

/* The answer, with "cached". */
MUST_CHECK json_t *remote_await(job_client *client, const char *id, ferrule_error *error);

#endif
