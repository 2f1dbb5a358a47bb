/* The single classifiers that a model is made of, and their settings. */
#ifndef LAB_LEARNERS_H
#define LAB_LEARNERS_H

#include "services/anomalyd/lab/model_parts.h"

typedef enum {
    LEARNER_TREES = FAMILY_XGBOOST,
    LEARNER_CNN = FAMILY_CNN,
    LEARNER_LSTM = FAMILY_LSTM,
    LEARNER_TCN = FAMILY_TCN,
    LEARNER_PERCEPTRON, /* dense layers on the features; only `auto` uses it */
    LEARNER_COUNT,
} learner_kind;

typedef struct {
    learner_kind kind;
    unsigned size;   /* the trees' depth, or the layers' width */
    unsigned passes; /* rounds of boosting, or epochs */
    double learning_rate;
} learner;

learner learner_default(learner_kind kind);

/* The default, with each setting scaled by a random factor. */
learner learner_vary(learner_kind kind, random_source *random);

input_form learner_form(learner_kind kind);

/* `examples` are encoded in the learner's form. */
MUST_CHECK bool learner_fit(const learner *settings, const example_set *examples,
                            training_watcher watcher, random_source *random, model_member *member,
                            ferrule_error *error);

#endif
