/* What happens to findings between the analysis and the report. */
#ifndef CODE_SIFT_H
#define CODE_SIFT_H

#include "services/vulnd/code/scan/plan.h"

/* Keeps what is in the files to report on, and at least as sure as `least`. Gives each finding its
 * excerpt, its fingerprint and any suppression. */
void code_sift(code_results *results, const code_plan *plan, code_confidence least);

/* Marks the findings that an earlier JSON or SARIF report has too. */
MUST_CHECK bool code_apply_baseline(code_results *results, const char *path, ferrule_error *error);

/* Whether it is neither suppressed nor in the baseline. */
static inline bool code_finding_is_open(const code_finding *finding)
{
    return !finding->suppression && !finding->in_baseline;
}

size_t code_count_open(const code_results *results, code_confidence least);

#endif
