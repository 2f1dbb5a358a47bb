/* Balanced sets of windows: each is cut from clean readings and comes twice, once as it is and once
 * with a fault. */
#ifndef LAB_WINDOWS_H
#define LAB_WINDOWS_H

#include <glib.h>

#include "services/anomalyd/lab/cells.h"
#include "services/anomalyd/lab/encoding.h"

/* Readings in time order. No window or context holds a NaN, so one also separates recordings. */
typedef struct {
    const double *values;
    size_t count;
} stretch;

/* How many different windows, with their context, it holds. */
size_t stretch_windows(stretch readings);

typedef struct {
    stretch readings;   /* must hold a window */
    signal_scale scale; /* of the faults */
    const cell_list *cells;
    size_t pairs;
    bool varied; /* for training: the clean readings are altered in ways that are no fault */
    uint64_t seed;
} window_recipe;

/* In time order. Windows 2n and 2n + 1 are a pair: the clean one, then the faulty one. */
typedef struct {
    size_t count;
    float *spans;   /* LAB_SPAN readings for each: the context, then the window */
    uint8_t *cells; /* for each, the place in the recipe's list of its pair's fault */
} window_set;

/* The pairs are spread evenly over the readings, and each cell gets an equal share of them. */
window_set *window_set_new(const window_recipe *recipe);
void window_set_free(window_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(window_set, window_set_free)

/* The class of a window: see model_parts.h. */
uint32_t window_set_label(const window_set *set, const cell_list *cells, size_t index,
                          size_t classes);

#endif
