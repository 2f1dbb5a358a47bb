/* The layers that reduce a sequence to one step. */
#include <string.h>

#include "common/ml/layer.h"

static void measure_pool(network_layer *layer)
{
    layer->out = (layer_shape){1, 2 * layer->in.width};
}

static void forward_pool(network_layer *layer, const float *input, size_t batch)
{
    size_t width = layer->in.width;
    float share = 1 / (float)layer->in.steps;
    for (size_t example = 0; example < batch; example++) {
        float *highest = layer->output + 2 * example * width, *mean = highest + width;
        memcpy(highest, input + example * width, width * sizeof *input);
        memset(mean, 0, width * sizeof *mean);
        for (size_t step = 0; step < layer->in.steps; step++) {
            const float *values = input + (step * batch + example) * width;
            for (size_t channel = 0; channel < width; channel++) {
                highest[channel] = MAX(highest[channel], values[channel]);
                mean[channel] += share * values[channel];
            }
        }
    }
}

/* The maximum's gradient goes to the first step that reached it. */
static void backward_pool(network_layer *layer, const float *input, size_t batch,
                          const layer_gradients *gradients)
{
    size_t width = layer->in.width;
    float share = 1 / (float)layer->in.steps;
    for (size_t row = 0; row < layer->in.steps * batch; row++) {
        const float *highest = layer->output + 2 * (row % batch) * width;
        float *unclaimed = gradients->output + 2 * (row % batch) * width;
        for (size_t channel = 0; channel < width; channel++) {
            size_t at = row * width + channel;
            float claimed = unclaimed[channel] * (float)(input[at] == highest[channel]);
            unclaimed[channel] -= claimed;
            gradients->input[at] += claimed + share * unclaimed[width + channel];
        }
    }
}

const layer_type pool_layer = {measure_pool, NULL, forward_pool, backward_pool};

static void measure_last(network_layer *layer)
{
    layer->out = (layer_shape){1, layer->in.width};
}

static void forward_last(network_layer *layer, const float *input, size_t batch)
{
    size_t size = batch * layer->in.width;
    memcpy(layer->output, input + (layer->in.steps - 1) * size, size * sizeof *input);
}

static void backward_last(network_layer *layer, G_GNUC_UNUSED const float *input, size_t batch,
                          const layer_gradients *gradients)
{
    size_t size = batch * layer->in.width;
    for (size_t index = 0; index < size; index++)
        gradients->input[(layer->in.steps - 1) * size + index] += gradients->output[index];
}

const layer_type last_layer = {measure_last, NULL, forward_last, backward_last};
