/* A scan as a durable job: vulnd's side, and the client's. */
#ifndef CODE_JOB_H
#define CODE_JOB_H

#include <ferrule/v1/code.pb-c.h>

#include "common/runtime/jobs/job.h"
#include "services/vulnd/code/scan/plan.h"

MESSAGE_TYPE(CodeBuild, code_build)
MESSAGE_TYPE(CodeFile, code_file)
MESSAGE_TYPE(CodeScan, code_scan)

extern const job_kind code_job;

/* Sends the plan's files to the deployment in `directory`, and waits for findings of every
 * confidence. `rules` holds the text of each of the user's files of rules. */
MUST_CHECK code_results *code_scan_remotely(const code_plan *plan, const GPtrArray *rules,
                                            const char *directory, ferrule_error *error);

#endif
