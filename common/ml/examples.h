#ifndef ML_EXAMPLES_H
#define ML_EXAMPLES_H

#include <stddef.h>
#include <stdint.h>

/* Labelled rows for a classifier to learn from. It borrows its arrays. */
typedef struct {
    const float *rows;      /* count × width, a row at a time */
    const uint32_t *labels; /* each below `classes` */
    size_t count;
    size_t width;
    size_t classes; /* at least 2 */
} example_set;

#endif
