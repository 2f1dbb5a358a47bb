/* Stochastic gradient descent by Adam, with decoupled weight decay. The learning rate climbs for
 * the first twentieth of the steps and then falls to zero, so the last weights are the ones to keep
 * and no examples need be set aside to choose among them. */
#include <math.h>
#include <string.h>

#include "common/ml/network.h"

#define MEAN_DECAY 0.9F
#define SQUARE_DECAY 0.99F

typedef struct {
    size_t count;
    size_t steps_taken;
    float *weights, *gradient, *mean, *square;
} optimiser;

/* The factor that shortens a gradient to length 1 at most. */
static float clipping(const float *gradient, size_t count)
{
    float squares = 0;
    for (size_t index = 0; index < count; index++)
        squares += gradient[index] * gradient[index];
    return squares > 1 ? 1 / sqrtf(squares) : 1;
}

static void descend(optimiser *adam, float rate, float decay)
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

static void take_gradient(network *model, const example_set *examples, const size_t *chosen,
                          size_t count, float *gradient)
{
    size_t width = examples->width;
    g_autofree float *rows = g_malloc_n(count, width * sizeof *rows);
    uint32_t labels[NETWORK_BATCH];
    for (size_t index = 0; index < count; index++) {
        memcpy(rows + index * width, examples->rows + chosen[index] * width, width * sizeof *rows);
        labels[index] = examples->labels[chosen[index]];
    }
    network_gradient(model, &(example_set){rows, labels, count, width, examples->classes},
                     gradient);
}

void network_train(network *model, const example_set *examples, const network_options *options,
                   random_source *random)
{
    size_t count;
    float *weights = network_weights(model, &count);
    g_autofree float *state = g_new0(float, 3 * count);
    g_autofree size_t *order = g_new(size_t, examples->count);
    optimiser adam = {count, 0, weights, state, state + count, state + 2 * count};

    size_t batches = (examples->count + NETWORK_BATCH - 1) / NETWORK_BATCH;
    size_t steps = batches * options->epochs;
    for (size_t step = 0; step < steps; step++) {
        size_t first = step % batches * NETWORK_BATCH;
        if (first == 0)
            random_permutation(random, order, examples->count);
        take_gradient(model, examples, order + first, MIN(examples->count - first, NETWORK_BATCH),
                      adam.gradient);
        double done = ((double)step + 0.5) / (double)steps;
        descend(&adam, (float)(options->learning_rate * fmin(done / 0.05, (1 - done) / 0.95)),
                (float)options->weight_decay);
        if (!training_goes_on(&options->watcher, done))
            break;
    }
}
