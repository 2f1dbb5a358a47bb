/* What the readers of each format share. */
#ifndef ML_ENSEMBLE_PRIVATE_H
#define ML_ENSEMBLE_PRIVATE_H

#include "common/ml/ensemble.h"

/* A node as a file has it: the root is the first, and children may be anywhere. */
typedef struct {
    ensemble_node node;
    bool is_split;
    size_t left, right;
} loose_node;

#define ENSEMBLE_BAD_TREE "one of its trees is damaged, or over 256 deep; copy or train it again"

/* False if the nodes are no tree, or name a feature that the model lacks. */
MUST_CHECK bool ensemble_add_tree(ensemble *model, const loose_node *nodes, size_t count,
                                  uint32_t class_index);

/* Makes `split` categorical, and returns its `count` words of bits to be filled in; or NULL, if the
 * model has too many. */
uint32_t *ensemble_add_categories(ensemble *model, ensemble_node *split, uint32_t count);

MUST_CHECK bool ensemble_read_lightgbm(ensemble *model, bytes text, ferrule_error *error);
MUST_CHECK bool ensemble_read_xgboost(ensemble *model, bytes content, ferrule_error *error);

#endif
