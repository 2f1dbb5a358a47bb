/* Long short-term memory:
 *
 *   cell = forget · previous cell + admit · candidate        output = expose · tanh(cell)
 *
 * The four gates stand side by side, so the input's share of all steps is one product and the
 * recurrent share is one a step. The weights are a bias, the input map and the recurrent map. The
 * memory holds the gates, then the cells, with a step of zeros before the first. */
#include <string.h>

#include "common/ml/layer.h"

enum { ADMIT, FORGET, EXPOSE, CANDIDATE, GATES };

/* Lambert's continued fraction, within 1e-4 of tanh. Unlike the C library's it vectorises. */
static inline float squash(float value)
{
    float x = CLAMP(value, -4.97F, 4.97F), square = x * x;
    return x * (135135 + square * (17325 + square * (378 + square))) /
           (135135 + square * (62370 + square * (3150 + square * 28)));
}

static size_t recurrent_offset(const network_layer *layer)
{
    return (1 + layer->in.width) * GATES * layer->out.width;
}

static dense_map input_map(const network_layer *layer)
{
    size_t outputs = GATES * layer->out.width;
    return (dense_map){layer->weights + outputs, layer->in.width, outputs};
}

static dense_map recurrent_map(const network_layer *layer)
{
    size_t width = layer->out.width;
    return (dense_map){layer->weights + recurrent_offset(layer), width, GATES * width};
}

static void measure(network_layer *layer)
{
    size_t steps = layer->in.steps, width = layer->spec.width;
    layer->out = (layer_shape){steps, width};
    layer->weight_count = recurrent_offset(layer) + width * GATES * width;
    layer->memory_count = (steps * GATES + steps + 1) * width;
}

static void randomise(network_layer *layer, random_source *random)
{
    size_t width = layer->out.width, biases = GATES * width;
    weights_randomise(layer->weights + biases, layer->weight_count - biases,
                      1 / (double)(layer->in.width + width), random);
    for (size_t unit = 0; unit < width; unit++)
        layer->weights[FORGET * width + unit] = 2; /* start out remembering */
}

/* One example's step. `gates` comes in as sums and leaves squashed. */
static void advance(size_t width, float *restrict gates, const float *restrict previous,
                    float *restrict cell, float *restrict output)
{
    for (size_t index = 0; index < CANDIDATE * width; index++)
        gates[index] = (1 + squash(gates[index] / 2)) / 2;
    for (size_t index = CANDIDATE * width; index < GATES * width; index++)
        gates[index] = squash(gates[index]);
    for (size_t unit = 0; unit < width; unit++) {
        cell[unit] = gates[FORGET * width + unit] * previous[unit] +
                     gates[ADMIT * width + unit] * gates[CANDIDATE * width + unit];
        output[unit] = gates[EXPOSE * width + unit] * squash(cell[unit]);
    }
}

static void forward(network_layer *layer, const float *input, size_t batch)
{
    size_t width = layer->out.width, stride = batch * width, size = layer->out.steps * stride;
    float *gates = layer->memory, *cells = gates + GATES * size;
    bias_forward(layer->weights, GATES * width, layer->out.steps * batch, gates);
    dense_forward(input_map(layer), layer->out.steps * batch, input, gates);
    memset(cells, 0, stride * sizeof *cells);
    for (size_t start = 0; start < size; start += stride) {
        if (start > 0)
            dense_forward(recurrent_map(layer), batch, layer->output + start - stride,
                          gates + GATES * start);
        for (size_t at = start; at < start + stride; at += width)
            advance(width, gates + GATES * at, cells + at, cells + at + stride, layer->output + at);
    }
}

/* One example's step, backwards. `gates` leaves as the gradient of their sums. `carried` comes in
 * as the gradient of `cell` from later steps, and leaves as that of `previous`. */
static void retreat(size_t width, float *restrict gates, const float *restrict previous,
                    const float *restrict cell, const float *restrict output_gradient,
                    float *restrict carried)
{
    for (size_t unit = 0; unit < width; unit++) {
        float admit = gates[ADMIT * width + unit], forget = gates[FORGET * width + unit];
        float expose = gates[EXPOSE * width + unit], candidate = gates[CANDIDATE * width + unit];
        float shown = squash(cell[unit]);
        float change = carried[unit] + output_gradient[unit] * expose * (1 - shown * shown);
        gates[ADMIT * width + unit] = change * candidate * admit * (1 - admit);
        gates[FORGET * width + unit] = change * previous[unit] * forget * (1 - forget);
        gates[EXPOSE * width + unit] = output_gradient[unit] * shown * expose * (1 - expose);
        gates[CANDIDATE * width + unit] = change * admit * (1 - candidate * candidate);
        carried[unit] = change * forget;
    }
}

static void backward(network_layer *layer, const float *input, size_t batch,
                     const layer_gradients *gradients)
{
    size_t width = layer->out.width, stride = batch * width, rows = layer->out.steps * batch;
    float *gates = layer->memory, *cells = gates + GATES * rows * width;
    g_autofree float *carried = g_new0(float, stride);
    for (size_t step = layer->out.steps; step-- > 0;) {
        size_t start = step * stride;
        for (size_t at = start; at < start + stride; at += width)
            retreat(width, gates + GATES * at, cells + at, cells + at + stride,
                    gradients->output + at, carried + at - start);
        if (step > 0)
            dense_backward(recurrent_map(layer), batch, layer->output + start - stride,
                           &(layer_gradients){gates + GATES * start,
                                              gradients->output + start - stride,
                                              gradients->weights + recurrent_offset(layer)});
    }
    bias_backward(gradients->weights, GATES * width, rows, gates);
    dense_backward(input_map(layer), rows, input,
                   &(layer_gradients){gates, gradients->input, gradients->weights + GATES * width});
}

const layer_type lstm_layer = {measure, randomise, forward, backward};
