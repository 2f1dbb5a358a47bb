/* What a network needs of each kind of layer.
 *
 * Activations are laid out [step][example][channel]. One step of a whole batch is then a matrix,
 * and so is any run of steps: a convolution's tap or a recurrent step is one product, with no
 * copying. */
#ifndef ML_LAYER_H
#define ML_LAYER_H

#include "common/ml/network.h"

typedef struct {
    size_t steps, width;
} layer_shape;

typedef struct {
    layer_spec spec;
    layer_shape in, out;
    size_t weight_count;
    size_t memory_count; /* values for each example that `forward` leaves for `backward` */
    float *weights, *output, *memory;
} network_layer;

typedef struct {
    float *output;  /* given; the layer may overwrite it */
    float *input;   /* to add to */
    float *weights; /* to add to */
} layer_gradients;

typedef struct {
    /* Sets `out`, `weight_count` and `memory_count` from `spec` and `in`. */
    void (*measure)(network_layer *layer);
    /* The weights are zero before this. NULL if there are none. */
    void (*randomise)(network_layer *layer, random_source *random);
    void (*forward)(network_layer *layer, const float *input, size_t batch);
    /* At most once after each `forward`, with the same input. */
    void (*backward)(network_layer *layer, const float *input, size_t batch,
                     const layer_gradients *gradients);
} layer_type;

extern const layer_type convolution_layer, lstm_layer, pool_layer, last_layer;

/* A dense map: `weights` is inputs × outputs. Each function adds to its result. */
typedef struct {
    const float *weights;
    size_t inputs, outputs;
} dense_map;

void dense_forward(dense_map map, size_t rows, const float *input, float *output);
void dense_backward(dense_map map, size_t rows, const float *input,
                    const layer_gradients *gradients);

/* Copies `bias` to every row of `output`. */
void bias_forward(const float *bias, size_t width, size_t rows, float *output);
void bias_backward(float *bias_gradient, size_t width, size_t rows, const float *output_gradient);

/* Normally distributed, with this variance. */
void weights_randomise(float *weights, size_t count, double variance, random_source *random);

#endif
