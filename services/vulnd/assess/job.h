/* An assessment as a request and its result: the same whether vulnd runs it or the command does. */
#ifndef ASSESS_JOB_H
#define ASSESS_JOB_H

#include <ferrule/v1/assess.pb-c.h>

#include "common/runtime/jobs/job.h"
#include "services/vulnd/assess/assessor.h"

MESSAGE_TYPE(AssessDevice, assess_device)
MESSAGE_TYPE(AssessParameters, assess_parameters)

/* Its settings are `data`, the store's folder, and optionally `model`. */
extern const job_kind assess_job;

MUST_CHECK bool assess_answer(assessor *expert, const pb_job_request *request,
                              pb_job_result *result, ferrule_error *error);

#endif
