/* The stored form of a booster, shared by booster_save and booster_import: a header; for each tree
 * its class, its node count and its nodes, level by level; then each feature's importance. */
#ifndef ML_BOOSTER_FORMAT_H
#define ML_BOOSTER_FORMAT_H

#include "common/ml/stored.h"

enum { BOOSTER_FORMAT = 1 };

static inline void booster_put_header(GByteArray *out, size_t width, size_t classes, float base,
                                      size_t tree_count)
{
    stored_put(out, BOOSTER_FORMAT);
    stored_put(out, width);
    stored_put(out, classes);
    stored_put_floats(out, &base, 1);
    stored_put(out, tree_count);
}

static inline void booster_put_leaf(GByteArray *out, float value)
{
    stored_put(out, 0);
    stored_put_floats(out, &value, 1);
}

static inline void booster_put_split(GByteArray *out, size_t feature, bool missing_goes_right,
                                     float threshold)
{
    stored_put(out, 1 + 2 * feature + missing_goes_right);
    stored_put_floats(out, &threshold, 1);
}

#endif
