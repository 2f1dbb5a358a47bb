#include "common/ml/network.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "common/ml/layer.h"
#include "common/ml/softmax.h"

enum { NETWORK_FORMAT = 1 };

struct network {
    network_spec spec;
    network_layer layers[NETWORK_MAX_LAYERS + 1]; /* the spec's, then the output layer */
    size_t weight_count;
    size_t widest; /* the most values that one example has between two layers */
    float *weights, *input;
    float *flowing[2]; /* the gradients on either side of the layer being passed */
};

static const layer_type *type_of(const network_layer *layer)
{
    static const layer_type *const types[LAYER_KIND_COUNT] = {
        [LAYER_LINEAR] = &convolution_layer,
        [LAYER_RECTIFIED] = &convolution_layer,
        [LAYER_RESIDUAL] = &convolution_layer,
        [LAYER_LSTM] = &lstm_layer,
        [LAYER_POOL] = &pool_layer,
        [LAYER_LAST] = &last_layer,
    };
    return types[layer->spec.kind];
}

static size_t size_of(layer_shape shape)
{
    return shape.steps * shape.width;
}

static bool fits(layer_shape shape)
{
    return size_of(shape) > 0 && MAX(shape.steps, shape.width) <= NETWORK_MAX_EXTENT;
}

/* Works out every shape, and whether they make a network of a bearable size. */
static bool measure(network *model)
{
    const network_spec *spec = &model->spec;
    layer_shape shape = {spec->steps, spec->channels};
    if (!fits(shape) || spec->layer_count > NETWORK_MAX_LAYERS || spec->classes < 2)
        return false;
    size_t activations = model->widest = size_of(shape);
    for (size_t index = 0; index <= spec->layer_count; index++) {
        network_layer *layer = &model->layers[index];
        layer->spec = index < spec->layer_count
                          ? spec->layers[index]
                          : (layer_spec){.kind = LAYER_LINEAR, .width = (uint32_t)spec->classes};
        layer->in = shape;
        type_of(layer)->measure(layer);
        shape = layer->out;
        if (!fits(shape) || layer->spec.taps > NETWORK_MAX_EXTENT)
            return false;
        model->weight_count += layer->weight_count;
        model->widest = MAX(model->widest, size_of(shape));
        activations += size_of(shape) + layer->memory_count;
    }
    return shape.steps == 1 &&
           model->weight_count + NETWORK_BATCH * activations <= NETWORK_MAX_VALUES;
}

/* A network whose weights are zero, or NULL. */
static network *allocate(const network_spec *spec)
{
    g_autoptr(network) model = g_new0(network, 1);
    model->spec = *spec;
    if (!measure(model))
        return NULL;
    openblas_set_num_threads(1); /* where only a threaded build is installed */
    float *weights = model->weights = g_new0(float, model->weight_count);
    model->input = g_malloc_n(size_of(model->layers[0].in), NETWORK_BATCH * sizeof(float));
    for (size_t side = 0; side < 2; side++)
        model->flowing[side] = g_malloc_n(model->widest, NETWORK_BATCH * sizeof(float));
    for (size_t index = 0; index <= spec->layer_count; index++) {
        network_layer *layer = &model->layers[index];
        layer->weights = weights;
        layer->output = g_malloc_n(size_of(layer->out), NETWORK_BATCH * sizeof(float));
        layer->memory = g_malloc_n(layer->memory_count, NETWORK_BATCH * sizeof(float));
        weights += layer->weight_count;
    }
    return g_steal_pointer(&model);
}

network *network_new(const network_spec *spec, random_source *random, ferrule_error *error)
{
    network *model = allocate(spec);
    if (!model) {
        error_format(error, FERRULE_INVALID,
                     "these layers make no classifier: they must end in one step, be 1 to %d wide, "
                     "and hold at most %d values",
                     NETWORK_MAX_EXTENT, NETWORK_MAX_VALUES);
        return NULL;
    }
    for (size_t index = 0; index <= spec->layer_count; index++) {
        network_layer *layer = &model->layers[index];
        if (type_of(layer)->randomise)
            type_of(layer)->randomise(layer, random);
    }
    return model;
}

void network_free(network *model)
{
    if (!model)
        return;
    for (size_t index = 0; index < G_N_ELEMENTS(model->layers); index++) {
        g_free(model->layers[index].memory);
        g_free(model->layers[index].output);
    }
    g_free(model->flowing[1]);
    g_free(model->flowing[0]);
    g_free(model->input);
    g_free(model->weights);
    g_free(model);
}

const network_spec *network_get_spec(const network *model)
{
    return &model->spec;
}

float *network_weights(network *model, size_t *count)
{
    *count = model->weight_count;
    return model->weights;
}

static const float *input_of(const network *model, size_t index)
{
    return index == 0 ? model->input : model->layers[index - 1].output;
}

static void predict_batch(network *model, const float *rows, size_t batch, float *probabilities)
{
    const network_spec *spec = &model->spec;
    for (size_t example = 0; example < batch; example++)
        for (size_t step = 0; step < spec->steps; step++, rows += spec->channels)
            memcpy(model->input + (step * batch + example) * spec->channels, rows,
                   spec->channels * sizeof *rows);
    for (size_t index = 0; index <= spec->layer_count; index++) {
        network_layer *layer = &model->layers[index];
        type_of(layer)->forward(layer, input_of(model, index), batch);
    }
    memcpy(probabilities, model->layers[spec->layer_count].output,
           batch * spec->classes * sizeof *probabilities);
    softmax_rows(probabilities, batch, spec->classes);
}

void network_predict(network *model, const float *rows, size_t count, float *probabilities)
{
    for (size_t first = 0; first < count; first += NETWORK_BATCH)
        predict_batch(model, rows + first * size_of(model->layers[0].in),
                      MIN(count - first, NETWORK_BATCH),
                      probabilities + first * model->spec.classes);
}

/* Turns probabilities into the gradient of the mean cross-entropy by the log-odds. */
static double cross_entropy(float *probabilities, const example_set *batch)
{
    double loss = 0;
    for (size_t example = 0; example < batch->count; example++) {
        float *right = &probabilities[example * batch->classes + batch->labels[example]];
        loss -= log((double)*right + FLT_MIN);
        *right -= 1;
    }
    /* What is already all but certain teaches nothing, and would underflow into slow denormals. */
    for (size_t index = 0; index < batch->count * batch->classes; index++)
        probabilities[index] *= (float)(fabsf(probabilities[index]) > 1e-7F) / (float)batch->count;
    return loss / (double)batch->count;
}

double network_gradient(network *model, const example_set *batch, float *gradient)
{
    float *behind = model->flowing[0], *ahead = model->flowing[1];
    predict_batch(model, batch->rows, batch->count, behind);
    double loss = cross_entropy(behind, batch);
    memset(gradient, 0, model->weight_count * sizeof *gradient);
    for (size_t index = model->spec.layer_count + 1; index-- > 0;) {
        network_layer *layer = &model->layers[index];
        layer_gradients gradients = {behind, ahead, gradient + (layer->weights - model->weights)};
        memset(ahead, 0, batch->count * size_of(layer->in) * sizeof *ahead);
        type_of(layer)->backward(layer, input_of(model, index), batch->count, &gradients);
        behind = gradients.input;
        ahead = gradients.output;
    }
    return loss;
}

void network_save(const network *model, GByteArray *out)
{
    const network_spec *spec = &model->spec;
    stored_put(out, NETWORK_FORMAT);
    stored_put(out, spec->steps);
    stored_put(out, spec->channels);
    stored_put(out, spec->classes);
    stored_put(out, spec->layer_count);
    for (size_t index = 0; index < spec->layer_count; index++) {
        stored_put(out, spec->layers[index].kind);
        stored_put(out, spec->layers[index].width);
        stored_put(out, spec->layers[index].taps);
        stored_put(out, spec->layers[index].dilation);
    }
    stored_put_floats(out, model->weights, model->weight_count);
}

network *network_load(stored_reader *reader)
{
    network_spec spec = {0};
    stored_get(reader, NETWORK_FORMAT, NETWORK_FORMAT);
    spec.steps = stored_get(reader, 1, NETWORK_MAX_EXTENT);
    spec.channels = stored_get(reader, 1, NETWORK_MAX_EXTENT);
    spec.classes = stored_get(reader, 2, NETWORK_MAX_EXTENT);
    spec.layer_count = stored_get(reader, 0, NETWORK_MAX_LAYERS);
    for (size_t index = 0; index < spec.layer_count; index++) {
        spec.layers[index].kind = stored_get(reader, 0, LAYER_KIND_COUNT - 1);
        spec.layers[index].width = stored_get(reader, 0, NETWORK_MAX_EXTENT);
        spec.layers[index].taps = stored_get(reader, 0, NETWORK_MAX_EXTENT);
        spec.layers[index].dilation = stored_get(reader, 0, NETWORK_MAX_EXTENT);
    }
    g_autoptr(network) model = allocate(&spec);
    if (model && model->weight_count <= reader->left / sizeof(float))
        stored_get_floats(reader, model->weights, model->weight_count);
    else
        reader->damaged = true;
    return reader->damaged ? NULL : g_steal_pointer(&model);
}
