/* Cross-validates each way of naming attack classes on the same folds. */
#ifndef ATTACK_TRIAL_H
#define ATTACK_TRIAL_H

#include "common/io/report/progress.h"
#include "common/ml/multilabel.h"
#include "services/vulnd/attack/predictor.h"

typedef enum {
    CONTENDER_BOOSTING,
    CONTENDER_FOREST,
    CONTENDER_LOOKUP,
    CONTENDER_DEVICE_ONLY, /* boosting, without the weaknesses */
    CONTENDER_COMMONEST,   /* always the set of classes that most training rows have */
    CONTENDERS,
} contender;

typedef struct {
    const GPtrArray *devices;
    predictor_plan plan;
    size_t folds;
    bool grouped; /* keeps each device's rows in one fold */
    progress *bar;
} trial_setup;

typedef struct trial trial;

MUST_CHECK trial *trial_run(const trial_setup *setup, ferrule_error *error);
void trial_free(trial *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(trial, trial_free)

/* For the rows of the folds from `first` to before `end`. It points into the trial. */
multilabel_results trial_results(const trial *outcome, contender who, size_t first, size_t end);

#endif
