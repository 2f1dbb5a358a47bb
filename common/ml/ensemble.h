/* Boosted trees as XGBoost or LightGBM saved them, open to inspection. Both are brought to
 * XGBoost's rules, and rows take exactly the leaves that they take there. The readers check
 * everything, so a model from a stranger is safe to load. A loaded model never changes, and threads
 * may share it. */
#ifndef ML_ENSEMBLE_H
#define ML_ENSEMBLE_H

#include <math.h>

#include "common/sdk/member/json.h"

enum { ENSEMBLE_MAX_WIDTH = 65535, ENSEMBLE_MAX_DEPTH = 256, ENSEMBLE_MAX_CATEGORY = 1 << 16 };

/* A row goes to `left`, or to the node after it if its feature reaches the threshold or is one of
 * the node's categories. */
typedef struct {
    uint32_t left; /* 0 in a leaf */
    uint16_t feature;
    bool missing_goes_right, categorical;
    float threshold;
    uint32_t categories; /* where the number of words, and then the words of bits, are kept */
    double value;        /* log-odds; in a split, the mean of its leaves over the training rows */
    float cover, gain;   /* the weight of the training rows that came here; the split's worth */
} ensemble_node;

typedef struct {
    uint32_t root, size; /* its nodes lie together, level by level */
    uint32_t class_index;
} ensemble_tree;

typedef struct {
    size_t width;
    size_t classes; /* 0 for a binary model, whose trees all add to one log-odds */
    double base;
    GArray *trees, *nodes, *category_words;
    char **names;       /* of the features; or NULL */
    json_t *attributes; /* XGBoost's; or NULL */
} ensemble;

/* LightGBM's text, or XGBoost's JSON or UBJSON. Errors do not name the file. */
MUST_CHECK ensemble *ensemble_parse(bytes content, ferrule_error *error);
void ensemble_free(ensemble *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ensemble, ensemble_free)

static inline const ensemble_node *ensemble_nodes(const ensemble *model)
{
    return (const ensemble_node *)(const void *)model->nodes->data;
}

static inline const ensemble_tree *ensemble_tree_at(const ensemble *model, size_t index)
{
    return &g_array_index(model->trees, ensemble_tree, index);
}

/* No category of the split is this high. */
static inline uint32_t ensemble_category_limit(const ensemble *model, const ensemble_node *split)
{
    return 32 * g_array_index(model->category_words, uint32_t, split->categories);
}

static inline bool ensemble_goes_right(const ensemble *model, const ensemble_node *split,
                                       float value)
{
    if (G_UNLIKELY(isnan(value)))
        return split->missing_goes_right;
    if (G_LIKELY(!split->categorical))
        return value >= split->threshold;
    if (value < 0 || value >= (float)ensemble_category_limit(model, split))
        return false;
    const uint32_t *words = &g_array_index(model->category_words, uint32_t, split->categories + 1);
    return words[(uint32_t)value / 32] >> (uint32_t)value % 32 & 1;
}

static inline double ensemble_probability(double margin)
{
    return 1 / (1 + exp(-margin));
}

static inline double ensemble_log_odds(double probability)
{
    return log(probability / (1 - probability));
}

/* The rest are for binary models. */

double ensemble_margin(const ensemble *model, const float *row);

/* Over the training rows. */
double ensemble_mean_margin(const ensemble *model);

/* These share a row's margin among its features. They write `width` values and return the mean
 * margin, with which those add up to the row's. The first credits each split on the row's paths
 * with the change in the mean (Saabas); the second gives Shapley values (TreeSHAP), at more cost.
 */
double ensemble_path_contributions(const ensemble *model, const float *row, double *shares);
double ensemble_shapley_contributions(const ensemble *model, const float *row, double *shares);

/* The model, less its base, in XGBoost's UBJSON. */
GByteArray *ensemble_to_xgboost(const ensemble *model);

/* The margins that the XGBoost library itself gives to `count` rows. Only this call needs it. */
MUST_CHECK bool ensemble_rescore(const ensemble *model, const float *rows, size_t count,
                                 double *margins, ferrule_error *error);

#endif
