/* A scan as a durable job, at vulnd. */
#ifndef CODE_JOB_H
#define CODE_JOB_H

#include <ferrule/v1/code.pb-c.h>

#include "common/runtime/jobs/job.h"

MESSAGE_TYPE(CodeBuild, code_build)
MESSAGE_TYPE(CodeFile, code_file)
MESSAGE_TYPE(CodeScan, code_scan)

extern const job_kind code_job;

#endif
