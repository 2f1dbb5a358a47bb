/* The six statistics by which a window of readings is described. */
#ifndef LAB_FEATURES_H
#define LAB_FEATURES_H

#include <stddef.h>

enum {
    FEATURE_MEAN,
    FEATURE_DEVIATION, /* of the population */
    FEATURE_SKEWNESS,  /* 0 for a flat window */
    FEATURE_KURTOSIS,  /* excess: 0 for a normal distribution, and for a flat window */
    FEATURE_MEDIAN,
    FEATURE_MODE, /* the lowest of the commonest values */
    FEATURE_COUNT,
};

enum { FEATURES_MAX_WINDOW = 128 };

/* `size` is from 1 to FEATURES_MAX_WINDOW. */
void features_of_window(const float *window, size_t size, float features[FEATURE_COUNT]);

/* Copies `size` values to `sorted` in ascending order. Meant for windows: it is quadratic. */
void features_sort(const float *values, size_t size, float *sorted);

#endif
