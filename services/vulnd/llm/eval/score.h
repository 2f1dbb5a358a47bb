/* How well a detector's verdicts match the labels. */
#ifndef LLM_SCORE_H
#define LLM_SCORE_H

#include "common/io/report/grid.h"
#include "common/sdk/member/json.h"
#include "services/vulnd/llm/ask/opinion.h"

/* An undetermined function is in none of the first four, and its pair is not right. */
typedef struct {
    size_t true_positives, false_positives, false_negatives, true_negatives, undetermined;
    size_t pairs, pairs_right, pairs_reversed, pairs_both_flagged, pairs_both_cleared;
} score;

void score_add(score *total, bool vulnerable, verdict decision);

/* Counts the pair, and each of its functions. */
void score_add_pair(score *total, verdict before, verdict after);

/* A ratio of nothing to nothing is NaN. But MCC is 0 for a detector that always says one thing. */
typedef struct {
    double precision, recall, f1, accuracy, mcc, pair_accuracy;
} score_measures;

score_measures score_measure(const score *total);

json_t *score_json(const score *total);

grid *score_grid_new(void);
void score_grid_add(grid *cells, const char *detector, const score *total);

#endif
