/* Each direction is a plain LSTM layer. The second reads each text reversed, so in both the padding
 * of a batch comes after a text's words, where it cannot reach them. */
#include <math.h>
#include <string.h>

#include "common/ml/bilstm_private.h"

enum { BILSTM_FORMAT = 1, ROWS = BILSTM_MAX_LENGTH * NETWORK_BATCH };

#define WORD_DROPOUT 0.1
#define UNIT_DROPOUT 0.3

static dense_map output_map(const bilstm *model)
{
    return (dense_map){model->output_weights + model->spec.classes,
                       BILSTM_DIRECTIONS * model->spec.hidden, model->spec.classes};
}

static void measure(bilstm *model)
{
    const bilstm_spec *spec = &model->spec;
    for (size_t direction = 0; direction < BILSTM_DIRECTIONS; direction++) {
        network_layer *pass = &model->passes[direction];
        pass->spec = (layer_spec){.kind = LAYER_LSTM, .width = (uint32_t)spec->hidden};
        pass->in = (layer_shape){BILSTM_MAX_LENGTH, spec->embedding};
        lstm_layer.measure(pass);
        model->dense_count += pass->weight_count;
    }
    model->dense_count += (1 + BILSTM_DIRECTIONS * spec->hidden) * spec->classes;
    model->weight_count = model->dense_count + spec->vocabulary * spec->embedding;
}

static void allocate(bilstm *model)
{
    const bilstm_spec *spec = &model->spec;
    size_t pooled = NETWORK_BATCH * BILSTM_DIRECTIONS * spec->hidden;
    float *weights = model->weights = g_new0(float, model->weight_count);
    for (size_t direction = 0; direction < BILSTM_DIRECTIONS; direction++) {
        network_layer *pass = &model->passes[direction];
        pass->weights = weights;
        pass->output = g_new(float, (ROWS * spec->hidden));
        pass->memory = g_new(float, NETWORK_BATCH * pass->memory_count);
        model->tokens[direction] = g_new(uint32_t, ROWS);
        model->inputs[direction] = g_new(float, (ROWS * spec->embedding));
        model->input_gradients[direction] = g_new(float, (ROWS * spec->embedding));
        weights += pass->weight_count;
    }
    model->output_weights = weights;
    model->pooled = g_new(float, pooled);
    model->kept = g_new(float, pooled);
    model->peaks = g_new(uint32_t, pooled);
    model->scores = g_new(float, NETWORK_BATCH * spec->classes);
    model->output_gradient = g_new(float, (ROWS * spec->hidden));
}

bilstm *bilstm_new(const bilstm_spec *spec, random_source *random)
{
    bilstm *model = g_new0(bilstm, 1);
    model->spec = *spec;
    measure(model);
    allocate(model);
    for (size_t direction = 0; direction < BILSTM_DIRECTIONS; direction++)
        lstm_layer.randomise(&model->passes[direction], random);
    dense_map map = output_map(model);
    weights_randomise(model->output_weights + map.outputs, map.inputs * map.outputs,
                      1 / (double)map.inputs, random);
    weights_randomise(bilstm_vector(model, 0), spec->vocabulary * spec->embedding, 0.01, random);
    return model;
}

void bilstm_free(bilstm *model)
{
    if (!model)
        return;
    g_free(model->output_gradient);
    g_free(model->scores);
    g_free(model->peaks);
    g_free(model->kept);
    g_free(model->pooled);
    for (size_t direction = 0; direction < BILSTM_DIRECTIONS; direction++) {
        g_free(model->input_gradients[direction]);
        g_free(model->inputs[direction]);
        g_free(model->tokens[direction]);
        g_free(model->passes[direction].memory);
        g_free(model->passes[direction].output);
    }
    g_free(model->weights);
    g_free(model);
}

const bilstm_spec *bilstm_get_spec(const bilstm *model)
{
    return &model->spec;
}

float *bilstm_vector(bilstm *model, size_t token)
{
    return model->weights + model->dense_count + token * model->spec.embedding;
}

static bool dropped(random_source *random, double chance)
{
    return random && random_uniform(random, 0, 1) < chance;
}

/* Returns the number of steps. */
static size_t lay_out(bilstm *model, const text_batch *batch, random_source *random)
{
    size_t steps = 0;
    for (size_t index = 0; index < batch->count; index++)
        steps = MAX(steps, batch->texts[index]->length);
    for (size_t direction = 0; direction < BILSTM_DIRECTIONS; direction++)
        memset(model->tokens[direction], 0, steps * batch->count * sizeof(uint32_t));
    for (size_t index = 0; index < batch->count; index++) {
        const token_text *text = batch->texts[index];
        for (size_t step = 0; step < text->length; step++) {
            uint32_t token = dropped(random, WORD_DROPOUT) ? 0 : text->tokens[step];
            model->tokens[0][step * batch->count + index] = token;
            model->tokens[1][(text->length - 1 - step) * batch->count + index] = token;
        }
    }
    return steps;
}

static void pool(bilstm *model, const text_batch *batch, size_t direction, size_t index)
{
    size_t hidden = model->spec.hidden, start = (index * BILSTM_DIRECTIONS + direction) * hidden;
    float *restrict highest = model->pooled + start;
    uint32_t *restrict peaks = model->peaks + start;
    const float *restrict values = model->passes[direction].output + index * hidden;
    memcpy(highest, values, hidden * sizeof *values);
    memset(peaks, 0, hidden * sizeof *peaks);
    for (uint32_t step = 1; step < batch->texts[index]->length; step++) {
        values += batch->count * hidden;
        for (size_t unit = 0; unit < hidden; unit++) {
            peaks[unit] += (values[unit] > highest[unit]) * (step - peaks[unit]);
            highest[unit] = MAX(highest[unit], values[unit]);
        }
    }
}

void bilstm_forward(bilstm *model, const text_batch *batch, random_source *random)
{
    size_t steps = lay_out(model, batch, random), width = model->spec.embedding;
    for (size_t direction = 0; direction < BILSTM_DIRECTIONS; direction++) {
        network_layer *pass = &model->passes[direction];
        for (size_t row = 0; row < steps * batch->count; row++)
            memcpy(model->inputs[direction] + row * width,
                   bilstm_vector(model, model->tokens[direction][row]), width * sizeof(float));
        pass->in.steps = pass->out.steps = steps;
        lstm_layer.forward(pass, model->inputs[direction], batch->count);
        for (size_t index = 0; index < batch->count; index++)
            pool(model, batch, direction, index);
    }
    dense_map map = output_map(model);
    float boost = random ? 1 / (1 - (float)UNIT_DROPOUT) : 1;
    for (size_t unit = 0; unit < batch->count * map.inputs; unit++) {
        model->kept[unit] = dropped(random, UNIT_DROPOUT) ? 0 : boost;
        model->pooled[unit] *= model->kept[unit];
    }
    bias_forward(model->output_weights, map.outputs, batch->count, model->scores);
    dense_forward(map, batch->count, model->pooled, model->scores);
}

void bilstm_backward(bilstm *model, const text_batch *batch, float *gradient)
{
    dense_map map = output_map(model);
    size_t hidden = model->spec.hidden, rows = model->passes[0].in.steps * batch->count;
    g_autofree float *by_pooled = g_new0(float, (batch->count * map.inputs));
    float *by_bias = gradient + (model->output_weights - model->weights);
    memset(gradient, 0, model->dense_count * sizeof *gradient);
    bias_backward(by_bias, map.outputs, batch->count, model->scores);
    dense_backward(map, batch->count, model->pooled,
                   &(layer_gradients){model->scores, by_pooled, by_bias + map.outputs});
    for (size_t direction = 0; direction < BILSTM_DIRECTIONS; direction++) {
        network_layer *pass = &model->passes[direction];
        memset(model->output_gradient, 0, rows * hidden * sizeof(float));
        memset(model->input_gradients[direction], 0, rows * model->spec.embedding * sizeof(float));
        for (size_t index = 0; index < batch->count; index++)
            for (size_t unit = 0; unit < hidden; unit++) {
                size_t at = index * map.inputs + direction * hidden + unit;
                model->output_gradient[(model->peaks[at] * batch->count + index) * hidden + unit] =
                    by_pooled[at] * model->kept[at];
            }
        lstm_layer.backward(pass, model->inputs[direction], batch->count,
                            &(layer_gradients){model->output_gradient,
                                               model->input_gradients[direction],
                                               gradient + (pass->weights - model->weights)});
    }
}

static int by_length(const void *left, const void *right)
{
    const token_text *first = *(const token_text *const *)left;
    const token_text *second = *(const token_text *const *)right;
    if (first->length != second->length)
        return first->length < second->length ? -1 : 1;
    return (first > second) - (first < second);
}

void bilstm_sort(const token_text **texts, size_t count)
{
    if (count)
        qsort(texts, count, sizeof *texts, by_length);
}

void bilstm_score(bilstm *model, const token_text *texts, size_t count, float *scores)
{
    size_t classes = model->spec.classes;
    g_autofree const token_text **order = g_new(const token_text *, count);
    for (size_t index = 0; index < count; index++)
        order[index] = &texts[index];
    bilstm_sort(order, count);
    for (size_t first = 0; first < count; first += NETWORK_BATCH) {
        text_batch batch = {.count = MIN(count - first, NETWORK_BATCH)};
        memcpy(batch.texts, order + first, batch.count * sizeof *order);
        bilstm_forward(model, &batch, NULL);
        for (size_t index = 0; index < batch.count; index++)
            memcpy(scores + (size_t)(batch.texts[index] - texts) * classes,
                   model->scores + index * classes, classes * sizeof *scores);
    }
}

/* Each unit's term in the score goes to the word at which the unit peaked. */
void bilstm_explain(bilstm *model, const token_text *text, size_t class_index, float *shares)
{
    dense_map map = output_map(model);
    bilstm_forward(model, &(text_batch){{text}, 1}, NULL);
    memset(shares, 0, text->length * sizeof *shares);
    for (size_t unit = 0; unit < map.inputs; unit++) {
        size_t step = model->peaks[unit];
        shares[unit < model->spec.hidden ? step : text->length - 1 - step] +=
            model->pooled[unit] * map.weights[unit * map.outputs + class_index];
    }
}

void bilstm_save(const bilstm *model, GByteArray *out)
{
    stored_put(out, BILSTM_FORMAT);
    stored_put(out, model->spec.vocabulary);
    stored_put(out, model->spec.embedding);
    stored_put(out, model->spec.hidden);
    stored_put(out, model->spec.classes);
    stored_put_floats(out, model->weights, model->weight_count);
}

bilstm *bilstm_load(stored_reader *reader)
{
    g_autoptr(bilstm) model = g_new0(bilstm, 1);
    stored_get(reader, BILSTM_FORMAT, BILSTM_FORMAT);
    model->spec.vocabulary = stored_get(reader, 1, BILSTM_MAX_VOCABULARY);
    model->spec.embedding = stored_get(reader, 1, BILSTM_MAX_WIDTH);
    model->spec.hidden = stored_get(reader, 1, BILSTM_MAX_WIDTH);
    model->spec.classes = stored_get(reader, 2, NETWORK_MAX_EXTENT);
    measure(model);
    reader->damaged |= model->weight_count > reader->left / sizeof(float);
    if (reader->damaged)
        return NULL;
    allocate(model);
    stored_get_floats(reader, model->weights, model->weight_count);
    return reader->damaged ? NULL : g_steal_pointer(&model);
}
