#include <cblas.h>

#include "common/ml/softmax.h"
#include "common/ml/text/bert_private.h"
#include "common/ml/text/vector.h"

const wordpiece *bert_tokeniser(const bert *model)
{
    return model->tokeniser;
}

size_t bert_width(const bert *model)
{
    return model->width;
}

size_t bert_vocabulary(const bert *model)
{
    return model->vocabulary;
}

bool bert_has_head(const bert *model)
{
    return model->head.decoder.weights != NULL;
}

GArray *bert_split(const bert *model, const char *text)
{
    GArray *pieces = wordpiece_split(model->tokeniser, text);
    guint room = (guint)model->positions;
    return pieces->len > room ? g_array_remove_range(pieces, room - 1, pieces->len - room) : pieces;
}

GArray *bert_mask(const bert *model, const GArray *pieces, double share, random_source *random)
{
    GArray *masked = g_array_copy((GArray *)pieces);
    uint32_t mask = wordpiece_marker(model->tokeniser, PIECE_MASK);
    bool any = pieces->len <= 2;
    for (size_t index = 1; index + 1 < pieces->len; index++)
        if (random_uniform(random, 0, 1) < share) {
            g_array_index(masked, word_piece, index).id = mask;
            any = true;
        }
    if (!any)
        g_array_index(masked, word_piece, 1 + random_below(random, pieces->len - 2)).id = mask;
    return masked;
}

void bert_apply(const bert_linear *map, const float *input, size_t rows, float *output)
{
    int inputs = (int)map->inputs, outputs = (int)map->outputs;
    for (size_t row = 0; row < rows; row++)
        memcpy(output + row * map->outputs, map->bias, map->outputs * sizeof *output);
    if (rows == 1) /* a product of matrices would first copy all the weights */
        cblas_sgemv(CblasRowMajor, CblasNoTrans, outputs, inputs, 1, map->weights, inputs, input, 1,
                    1, output, 1);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)rows, outputs, inputs, 1, input,
                    inputs, map->weights, inputs, 1, output, outputs);
}

/* GELU, in its exact form. */
void bert_activate(float *values, size_t count)
{
    for (size_t index = 0; index < count; index++)
        values[index] *= (1 + erff(values[index] * (float)M_SQRT1_2)) / 2;
}

float bert_standardise(const bert *model, float *row)
{
    size_t width = model->width;
    float total = 0;
    for (size_t index = 0; index < width; index++)
        total += row[index];
    for (size_t index = 0; index < width; index++)
        row[index] -= total / (float)width;
    float factor = 1 / sqrtf(vector_dot(row, row, width) / (float)width + model->epsilon);
    for (size_t index = 0; index < width; index++)
        row[index] *= factor;
    return factor;
}

static void normalise(const bert *model, const bert_norm *norm, float *states, size_t rows)
{
    for (float *row = states; rows > 0; rows--, row += model->width) {
        bert_standardise(model, row);
        for (size_t index = 0; index < model->width; index++)
            row[index] = row[index] * norm->gain[index] + norm->bias[index];
    }
}

/* Room for one text. Each matrix has a row for each piece. */
typedef struct {
    size_t rows;
    float *states, *queries, *keys, *values, *attention, *inner;
} workspace;

/* Each head owns a band of columns. Its result replaces its queries, which it no longer needs. */
static void attend(const bert *model, const workspace *work)
{
    int rows = (int)work->rows, width = (int)model->width, band = width / (int)model->heads;
    for (int first = 0; first < width; first += band) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, rows, band,
                    1 / sqrtf((float)band), work->queries + first, width, work->keys + first, width,
                    0, work->attention, rows);
        softmax_rows(work->attention, work->rows, work->rows);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, band, rows, 1, work->attention,
                    rows, work->values + first, width, 0, work->queries + first, width);
    }
}

/* states = norm(states + map(input)) */
static void add_branch(const bert *model, const bert_linear *map, const float *input,
                       const bert_norm *norm, const workspace *work)
{
    float *branch = work->keys;
    bert_apply(map, input, work->rows, branch);
    vector_add(work->states, 1, branch, work->rows * model->width);
    normalise(model, norm, work->states, work->rows);
}

static void run_layer(const bert *model, const bert_layer *layer, const workspace *work)
{
    bert_apply(&layer->query, work->states, work->rows, work->queries);
    bert_apply(&layer->key, work->states, work->rows, work->keys);
    bert_apply(&layer->value, work->states, work->rows, work->values);
    attend(model, work);
    add_branch(model, &layer->merge, work->queries, &layer->after_attention, work);

    bert_apply(&layer->expand, work->states, work->rows, work->inner);
    bert_activate(work->inner, work->rows * model->inner_width);
    add_branch(model, &layer->contract, work->inner, &layer->after_feed_forward, work);
}

float *bert_encode(const bert *model, const GArray *pieces)
{
    size_t rows = pieces->len, width = model->width, cells = rows * width;
    g_autofree float *queries = g_new(float, cells), *keys = g_new(float, cells),
                     *values = g_new(float, cells), *attention = g_new(float, (rows * rows)),
                     *inner = g_new(float, rows * model->inner_width);
    workspace work = {rows, g_new(float, cells), queries, keys, values, attention, inner};
    for (size_t row = 0; row < rows; row++) {
        float *state = work.states + row * width;
        size_t id = g_array_index(pieces, word_piece, row).id;
        memcpy(state, model->piece_vectors + id * width, width * sizeof *state);
        vector_add(state, 1, model->segment_vectors, width);
        vector_add(state, 1, model->position_vectors + row * width, width);
    }
    normalise(model, &model->after_embedding, work.states, rows);
    for (size_t index = 0; index < model->layer_count; index++)
        run_layer(model, &model->layers[index], &work);
    return work.states;
}

void bert_predict(const bert *model, const float *states, size_t rows, float *logits)
{
    g_autofree float *transformed = g_new(float, rows * model->width);
    bert_apply(&model->head.transform, states, rows, transformed);
    bert_activate(transformed, rows * model->width);
    normalise(model, &model->head.norm, transformed, rows);
    bert_apply(&model->head.decoder, transformed, rows, logits);
}

void bert_embed(const bert *model, const GArray *pieces, float *vector)
{
    g_autofree float *states = bert_encode(model, pieces);
    memset(vector, 0, model->width * sizeof *vector);
    for (size_t row = 0; row < pieces->len; row++)
        vector_add(vector, 1, states + row * model->width, model->width);
    vector_normalise(vector, model->width);
}
