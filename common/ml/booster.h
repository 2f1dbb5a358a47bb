/* A classifier of gradient-boosted trees. XGBoost grows the trees; they are then kept in one flat
 * table and walked here. That gives XGBoost's answers with no cost per call, and a stored form that
 * is safe to load, which XGBoost's own is not. Only booster_train needs libxgboost.
 *
 * A booster never changes, so threads may share it. NaN in a row means "missing". */
#ifndef ML_BOOSTER_H
#define ML_BOOSTER_H

#include "common/ml/examples.h"
#include "common/ml/stored.h"
#include "common/sdk/member/error.h"

enum { BOOSTER_MAX_WIDTH = 65535, BOOSTER_MAX_CLASSES = 1024, BOOSTER_MAX_DEPTH = 64 };

typedef struct booster booster;

/* A field left at 0 takes the default in brackets. */
typedef struct {
    unsigned rounds;        /* [100] */
    unsigned depth;         /* [6] */
    unsigned bins;          /* thresholds tried for each feature [256] */
    double learning_rate;   /* [0.3] */
    double row_share;       /* of the rows, drawn for each tree [1] */
    double column_share;    /* of the features, drawn for each tree [1] */
    double positive_weight; /* of a row of class 1, where there are two classes [1] */
    /* If set, this many trees of a random forest instead of `rounds`, in which the features are
     * drawn for each split. */
    unsigned forest;
    uint32_t seed;
    training_watcher watcher;
} booster_options;

/* Trains on the calling thread alone. The same examples and options give the same trees. */
MUST_CHECK booster *booster_train(const example_set *examples, const booster_options *options,
                                  ferrule_error *error);

/* Takes over a model that XGBoost saved as JSON: numeric splits, binary:logistic or
 * multi:softprob. */
MUST_CHECK booster *booster_import(const char *json, size_t size, ferrule_error *error);

void booster_free(booster *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(booster, booster_free)

size_t booster_width(const booster *model);
size_t booster_classes(const booster *model);

/* Writes count × booster_classes probabilities: two a row for a binary model. Rows are walked eight
 * at a time, so batches are cheaper. */
void booster_predict(const booster *model, const float *rows, size_t count, float *probabilities);

/* Each feature's share of the gain of all splits: booster_width values. */
const float *booster_importance(const booster *model);

/* Appends the model to `out`. */
void booster_save(const booster *model, GByteArray *out);

/* Reads what booster_save wrote: `booster_load(&(stored_reader){.at = bytes, .left = size})`.
 * Returns NULL, and marks the reader, if the bytes are damaged. */
MUST_CHECK booster *booster_load(stored_reader *reader);

#endif
