/* Small random tree models, over features that take the values 0 to `values` - 1. */
#ifndef TESTS_FOREST_RIG_H
#define TESTS_FOREST_RIG_H

#include "common/ml/ensemble.h"
#include "common/ml/random.h"

typedef struct {
    size_t width, values, trees, leaves;
    bool coarse; /* leaves are eighths, so that margins tie, and fall exactly on 0 */
} forest_shape;

/* In LightGBM's text. One split in six is categorical. */
char *forest_text(random_source *random, forest_shape shape);

ensemble *forest_parse(const char *text);

#endif
