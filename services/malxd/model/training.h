/* Trains a model with XGBoost, on more rows than would fit in memory as they are. */
#ifndef MALXD_TRAINING_H
#define MALXD_TRAINING_H

#include "common/ml/booster.h"
#include "services/malxd/model/model.h"

typedef struct {
    const char *const *paths;    /* ended by NULL */
    const char *const *features; /* patterns; NULL for all */
    const char *label_column;    /* or NULL */
    const char *out;
    double holdout; /* the share of rows kept back to measure the model */
    unsigned threads;
    booster_options booster;
    progress *bar;
} training_plan;

/* Writes the model as XGBoost's JSON. Returns the evaluation on the rows held out, with the number
 * of rows "trained" on and of "features". */
MUST_CHECK json_t *training_run(const training_plan *plan, ferrule_error *error);

#endif
