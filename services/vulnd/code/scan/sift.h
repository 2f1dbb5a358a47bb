/* What happens to findings between the analysis and the report. */
#ifndef CODE_SIFT_H
#define CODE_SIFT_H

#include "services/vulnd/code/scan/plan.h"

/* Keeps what lies in or passes through the files to report on, and is at least as sure as `least`.
 * Gives each finding its excerpt, its fingerprint and any suppression. */
void code_sift(code_results *results, const code_plan *plan, code_confidence least);

/* The findings of an earlier JSON or SARIF report, which `origin` names in errors. */
MUST_CHECK GHashTable *code_baseline_parse(const char *text, const char *origin,
                                           ferrule_error *error);

/* Marks the findings that the baseline has too, and uses it up. */
void code_baseline_apply(GHashTable *baseline, code_results *results);

/* Whether it is neither suppressed nor in the baseline. */
static inline bool code_finding_is_open(const code_finding *finding)
{
    return !finding->suppression && !finding->in_baseline;
}

size_t code_count_open(const code_results *results, code_confidence least);

#endif
