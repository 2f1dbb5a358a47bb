/* The learning rate falls to zero, so the last weights are the ones to keep and no examples need be
 * set aside to choose among them. */
#include <string.h>

#include "common/ml/network.h"
#include "common/ml/optimiser.h"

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
    g_autofree size_t *order = g_new(size_t, examples->count);
    g_auto(optimiser) adam = optimiser_start(weights, count);

    size_t batches = (examples->count + NETWORK_BATCH - 1) / NETWORK_BATCH;
    size_t steps = batches * options->epochs;
    for (size_t step = 0; step < steps; step++) {
        size_t first = step % batches * NETWORK_BATCH;
        if (first == 0)
            random_permutation(random, order, examples->count);
        take_gradient(model, examples, order + first, MIN(examples->count - first, NETWORK_BATCH),
                      adam.gradient);
        double done = ((double)step + 0.5) / (double)steps;
        optimiser_descend(&adam, (float)(options->learning_rate * optimiser_schedule(done)),
                          (float)options->weight_decay);
        if (!training_goes_on(&options->watcher, done))
            break;
    }
}
