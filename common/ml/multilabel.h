/* Measures for a classifier that gives each example a set of labels, as bits. A ratio of nothing to
 * nothing is NaN, never a score. */
#ifndef ML_MULTILABEL_H
#define ML_MULTILABEL_H

#include "common/ml/confusion.h"

typedef struct {
    const unsigned *actual, *predicted;
    size_t count, labels;
} multilabel_results;

/* The share of examples whose whole set is right. */
double multilabel_exact(const multilabel_results *results);

/* The share of single decisions that are right. Its micro and macro averages are equal. */
double multilabel_accuracy(const multilabel_results *results);

class_measures multilabel_measures(const multilabel_results *results, size_t label);

/* Over all decisions together. */
class_measures multilabel_micro(const multilabel_results *results);

/* The mean over the labels that occur or are predicted. What is undefined for one counts as 0. */
class_measures multilabel_macro(const multilabel_results *results);

/* `forgiveness` runs from 0, where only a wholly wrong set loses, upwards. The costs are 0 to 1. */
typedef struct {
    double forgiveness, miss_cost, false_cost;
} alpha_terms;

/* The alpha score of Boutell and others (2004): the mean, over the examples, of
 * (1 - (miss_cost × missed + false_cost × false) / |actual ∪ predicted|) ^ forgiveness. */
double multilabel_alpha(const multilabel_results *results, alpha_terms terms);

#endif
