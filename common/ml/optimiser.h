/* Stochastic gradient descent by Adam, with decoupled weight decay. */
#ifndef ML_OPTIMISER_H
#define ML_OPTIMISER_H

#include <glib.h>

typedef struct {
    size_t count;
    size_t steps_taken;
    float *weights;  /* borrowed */
    float *gradient; /* for the caller to fill before each step */
    float *mean, *square;
} optimiser;

optimiser optimiser_start(float *weights, size_t count);
void optimiser_clear(optimiser *adam);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(optimiser, optimiser_clear)

void optimiser_descend(optimiser *adam, float rate, float decay);

/* The share of the peak rate to use: it climbs for the first twentieth, then falls to zero. */
double optimiser_schedule(double share_done);

#endif
