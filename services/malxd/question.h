/* Puts a question about a model, and perhaps a file, to the explanation engine. */
#ifndef MALXD_QUESTION_H
#define MALXD_QUESTION_H

#include "services/malxd/scan.h"

/* Whether the query's numbers are in range. */
MUST_CHECK bool question_check(const pb_malware_query *query, ferrule_error *error);

/* What each feature may be: its own range, narrowed or held as the query says. `row` has the file's
 * features, or is NULL. Free the result with g_free. */
MUST_CHECK feature_domain *question_domains(const schema *columns, const pb_malware_query *query,
                                            const float *row, ferrule_error *error);

/* The answer, as docs/explain.md describes it. XGBoost has scored every witness in it. */
MUST_CHECK json_t *question_answer(const malware_model *model, const pb_malware_query *query,
                                   const float *row, ferrule_error *error);

#endif
