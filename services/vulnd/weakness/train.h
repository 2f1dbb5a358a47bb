/* Trains a model: the learners on most of the texts, their blend on the rest, then on all. */
#ifndef WEAKNESS_TRAIN_H
#define WEAKNESS_TRAIN_H

#include "common/io/report/progress.h"
#include "common/ml/text/word_vectors.h"
#include "services/vulnd/weakness/classes.h"
#include "services/vulnd/weakness/model.h"

typedef enum { KIND_LINEAR, KIND_BILSTM, KIND_ENSEMBLE, KIND_AUTO } model_kind;

/* By model_kind, up to a NULL. */
extern const char *const model_kind_names[];

typedef struct {
    model_kind kind; /* auto is whichever of the others validates best */
    class_rules classes;
    bool multi_label;
    unsigned epochs;             /* of the Bi-LSTM, at most */
    const word_vectors *vectors; /* or NULL, to learn them */
    uint64_t seed;
    progress *bar; /* or NULL */
} training_plan;

/* `weaknesses` may be empty. The same texts and plan give the same model. */
MUST_CHECK weakness_model *weakness_train(const labelled_text *texts, size_t count,
                                          const catalogue *weaknesses, const training_plan *plan,
                                          ferrule_error *error);

#endif
