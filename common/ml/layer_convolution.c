/* A causal convolution: tap n maps the step n × dilation earlier, and steps before the first count
 * as zero. The weights are a bias, then a dense map for each tap. */
#include "common/ml/layer.h"

static size_t taps_of(const network_layer *layer)
{
    return MAX(layer->spec.taps, 1);
}

static size_t delay_of(const network_layer *layer, size_t tap)
{
    return tap * MAX(layer->spec.dilation, 1);
}

static size_t offset_of(const network_layer *layer, size_t tap)
{
    return (1 + tap * layer->in.width) * layer->out.width;
}

static dense_map map_of(const network_layer *layer, size_t tap)
{
    return (dense_map){layer->weights + offset_of(layer, tap), layer->in.width, layer->out.width};
}

static void measure(network_layer *layer)
{
    layer->out = layer->in;
    if (layer->spec.kind != LAYER_RESIDUAL)
        layer->out.width = layer->spec.width;
    layer->weight_count = offset_of(layer, taps_of(layer));
}

/* He's variance before a ReLU; less on a residual branch, so that a deep stack starts close to the
 * identity. */
static void randomise(network_layer *layer, random_source *random)
{
    double gain = layer->spec.kind == LAYER_RECTIFIED ? 2 : 0.5;
    weights_randomise(layer->weights + layer->out.width, layer->weight_count - layer->out.width,
                      gain / (double)(taps_of(layer) * layer->in.width), random);
}

static void forward(network_layer *layer, const float *input, size_t batch)
{
    size_t steps = layer->out.steps, width = layer->out.width, size = steps * batch * width;
    float *output = layer->output;
    bias_forward(layer->weights, width, steps * batch, output);
    for (size_t tap = 0; tap < taps_of(layer) && delay_of(layer, tap) < steps; tap++) {
        size_t skipped = delay_of(layer, tap) * batch;
        dense_forward(map_of(layer, tap), steps * batch - skipped, input, output + skipped * width);
    }
    if (layer->spec.kind != LAYER_LINEAR)
        for (size_t index = 0; index < size; index++)
            output[index] = output[index] < 0 ? 0 : output[index];
    if (layer->spec.kind == LAYER_RESIDUAL)
        for (size_t index = 0; index < size; index++)
            output[index] += input[index];
}

/* Takes the output's gradient back through the skip connection and the ReLU. */
static void undo_activation(const network_layer *layer, const float *input, size_t size,
                            const layer_gradients *gradients)
{
    const float *output = layer->output;
    float *gradient = gradients->output;
    if (layer->spec.kind == LAYER_RECTIFIED) {
        for (size_t index = 0; index < size; index++)
            gradient[index] *= (float)(output[index] > 0);
    } else if (layer->spec.kind == LAYER_RESIDUAL) {
        for (size_t index = 0; index < size; index++) {
            gradients->input[index] += gradient[index];
            gradient[index] *= (float)(output[index] > input[index]);
        }
    }
}

static void backward(network_layer *layer, const float *input, size_t batch,
                     const layer_gradients *gradients)
{
    size_t steps = layer->out.steps, width = layer->out.width;
    undo_activation(layer, input, steps * batch * width, gradients);
    bias_backward(gradients->weights, width, steps * batch, gradients->output);
    for (size_t tap = 0; tap < taps_of(layer) && delay_of(layer, tap) < steps; tap++) {
        size_t skipped = delay_of(layer, tap) * batch;
        dense_backward(map_of(layer, tap), steps * batch - skipped, input,
                       &(layer_gradients){gradients->output + skipped * width, gradients->input,
                                          gradients->weights + offset_of(layer, tap)});
    }
}

const layer_type convolution_layer = {measure, randomise, forward, backward};
