#include "common/ml/optimiser.h"

#include <math.h>

#define MEAN_DECAY 0.9F
#define SQUARE_DECAY 0.99F

optimiser optimiser_start(float *weights, size_t count)
{
    float *state = g_new0(float, 3 * count);
    return (optimiser){count, 0, weights, state, state + count, state + 2 * count};
}

void optimiser_clear(optimiser *adam)
{
    g_free(adam->gradient);
}

double optimiser_schedule(double share_done)
{
    return fmin(share_done / 0.05, (1 - share_done) / 0.95);
}

/* The factor that shortens a gradient to length 1 at most. */
static float clipping(const float *gradient, size_t count)
{
    float squares = 0;
    for (size_t index = 0; index < count; index++)
        squares += gradient[index] * gradient[index];
    return squares > 1 ? 1 / sqrtf(squares) : 1;
}

void optimiser_descend(optimiser *adam, float rate, float decay)
{
    float steps = (float)++adam->steps_taken;
    float unbias = sqrtf(1 - powf(SQUARE_DECAY, steps)) / (1 - powf(MEAN_DECAY, steps));
    float clip = clipping(adam->gradient, adam->count);
    float *restrict weights = adam->weights, *restrict mean = adam->mean;
    float *restrict square = adam->square;
    for (size_t index = 0; index < adam->count; index++) {
        /* The trace added keeps a dead unit's averages from decaying into slow denormals. */
        float slope = clip * adam->gradient[index] + 1e-15F;
        mean[index] += (1 - MEAN_DECAY) * (slope - mean[index]);
        square[index] += (1 - SQUARE_DECAY) * (slope * slope - square[index]);
        weights[index] -=
            rate * (unbias * mean[index] / (sqrtf(square[index]) + 1e-8F) + decay * weights[index]);
    }
}
