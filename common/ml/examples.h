#ifndef ML_EXAMPLES_H
#define ML_EXAMPLES_H

#include <stdbool.h>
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

/* Hears how far training has come, from 0 to 1. If it returns false, training ends there and keeps
 * what was learnt. `step` may be NULL. */
typedef struct {
    bool (*step)(void *context, double share_done);
    void *context;
} training_watcher;

static inline bool training_goes_on(const training_watcher *watcher, double share_done)
{
    return !watcher->step || watcher->step(watcher->context, share_done);
}

#endif
