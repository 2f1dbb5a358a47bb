/* Fine-tunes the whole prediction head with Adam.
 *
 * The encoder is frozen, so each masked text goes through it once, and its states serve every
 * epoch. The softmax is sampled, which is some fifteen times cheaper than the whole vocabulary: it
 * covers a shortlist of the pieces that the texts use and the rivals that the untuned head likes
 * best, and a fresh draw from the rest for each batch. The draw stands for all of the rest, so that
 * none of them rises unnoticed as the head changes. */
#include <cblas.h>

#include "common/ml/softmax.h"
#include "common/ml/text/bert_private.h"
#include "common/ml/text/vector.h"

enum { BATCH = 64, HELD_OUT = 256, MOST_EXAMPLES = 16384, MASKINGS_A_TEXT = 8 };
enum { RIVALS = 256, DRAWN = 1024 };

static const float learning_rate = 2e-3F;

typedef struct {
    GArray *states;  /* an element is a whole state */
    GArray *answers; /* the masked pieces' ids */
} mask_set;

static void mask_set_clear(mask_set *set)
{
    g_array_unref(set->states);
    g_array_unref(set->answers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mask_set, mask_set_clear)

static const float *state_at(const bert *model, const mask_set *set, size_t index)
{
    return &g_array_index(set->states, float, index * model->width);
}

/* Masks texts in a random order, until there are `most` masks or each text has had its turns. */
static mask_set draw_masks(const bert *model, const char *const *texts, size_t count, size_t most,
                           double share, random_source *random)
{
    mask_set set = {g_array_new(FALSE, FALSE, (guint)(model->width * sizeof(float))),
                    g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_autofree size_t *order = g_new(size_t, count);
    random_permutation(random, order, count);
    for (size_t turn = 0; turn < count * MASKINGS_A_TEXT && set.answers->len < most; turn++) {
        g_autoptr(GArray) pieces = bert_split(model, texts[order[turn % count]]);
        g_autoptr(GArray) masked = bert_mask(model, pieces, share, random);
        g_autofree float *states = bert_encode(model, masked);
        for (size_t row = 0; row < pieces->len; row++) {
            uint32_t answer = g_array_index(pieces, word_piece, row).id;
            if (answer == g_array_index(masked, word_piece, row).id)
                continue;
            g_array_append_vals(set.states, states + row * model->width, 1);
            g_array_append_val(set.answers, answer);
        }
    }
    return set;
}

/* The mean loss on the first masks. Adds each piece's probabilities to `liking`, unless NULL. */
static double measure(const bert *model, const mask_set *set, float *liking)
{
    size_t count = MIN(set->answers->len, HELD_OUT), pieces = model->vocabulary;
    g_autofree float *chances = g_new(float, (BATCH * pieces));
    double loss = 0;
    for (size_t index = 0; index < count; index++) {
        if (index % BATCH == 0)
            bert_predict(model, state_at(model, set, index), MIN(BATCH, count - index), chances);
        float *row = chances + index % BATCH * pieces;
        softmax_rows(row, 1, pieces);
        loss -= logf(fmaxf(row[g_array_index(set->answers, uint32_t, index)], FLT_MIN));
        if (liking)
            vector_add(liking, 1, row, pieces);
    }
    return count ? loss / (double)count : NAN;
}

static int by_liking(const void *one, const void *other, void *liking)
{
    float first = ((float *)liking)[*(const uint32_t *)one];
    float second = ((float *)liking)[*(const uint32_t *)other];
    return (first < second) - (first > second);
}

typedef struct {
    GArray *ids; /* the whole vocabulary, with the shortlist first */
    size_t listed, drawn;
} shortlist;

/* Also turns the answers into places in the shortlist. */
static shortlist make_shortlist(const bert *model, mask_set *set)
{
    g_autofree float *liking = g_new0(float, model->vocabulary);
    measure(model, set, liking);
    uint32_t *answers = &g_array_index(set->answers, uint32_t, 0);
    guint size = RIVALS;
    for (size_t index = 0; index < set->answers->len; index++) {
        size += !isinf(liking[answers[index]]);
        liking[answers[index]] = INFINITY;
    }
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t id = 0; id < model->vocabulary; id++) {
        liking[id] = isnan(liking[id]) ? 0 : liking[id];
        g_array_append_val(ids, id);
    }
    g_array_sort_with_data(ids, by_liking, liking);
    size = MIN(size, ids->len);

    g_autofree uint32_t *places = g_new0(uint32_t, model->vocabulary);
    for (uint32_t place = 0; place < ids->len; place++)
        places[g_array_index(ids, uint32_t, place)] = place;
    for (size_t index = 0; index < set->answers->len; index++)
        answers[index] = places[answers[index]];
    return (shortlist){ids, size, MIN(ids->len - size, DRAWN)};
}

/* A head's numbers, or their gradients, in one block that starts at `transform`. */
typedef struct {
    float *transform, *transform_bias, *gain, *shift, *decoder, *decoder_bias;
    size_t width, pieces, size;
} head_block;

static head_block block_new(size_t width, size_t pieces)
{
    head_block block = {.width = width, .pieces = pieces};
    block.size = (width + 3) * width + pieces * (width + 1);
    block.transform = g_new0(float, block.size);
    block.transform_bias = block.transform + width * width;
    block.gain = block.transform_bias + width;
    block.shift = block.gain + width;
    block.decoder = block.shift + width;
    block.decoder_bias = block.decoder + pieces * width;
    return block;
}

static bert_head block_as_head(const head_block *block)
{
    return (bert_head){{block->transform, block->transform_bias, block->width, block->width},
                       {block->gain, block->shift},
                       {block->decoder, block->decoder_bias, block->width, block->pieces}};
}

static void copy_transform(head_block *block, const bert_head *head)
{
    size_t row_size = block->width * sizeof(float);
    memcpy(block->transform, head->transform.weights, block->width * row_size);
    memcpy(block->transform_bias, head->transform.bias, row_size);
    memcpy(block->gain, head->norm.gain, row_size);
    memcpy(block->shift, head->norm.bias, row_size);
}

static void copy_piece(head_block *block, size_t to, const bert_head *head, size_t from)
{
    memcpy(block->decoder + to * block->width, head->decoder.weights + from * block->width,
           block->width * sizeof(float));
    block->decoder_bias[to] = head->decoder.bias[from];
}

typedef struct {
    const bert *model;
    head_block head, gradient;
    float *momentum, *spread; /* Adam's two moments */
    unsigned steps;
    size_t rows; /* of the batch; then what the head makes of it, stage by stage */
    uint32_t answers[BATCH];
    float factors[BATCH];
    float *input, *linear, *standard, *output, *chances;
} tuner;

static void forward(tuner *job)
{
    bert_head head = block_as_head(&job->head);
    size_t width = job->head.width, cells = job->rows * width;
    bert_apply(&head.transform, job->input, job->rows, job->linear);
    memcpy(job->standard, job->linear, cells * sizeof(float));
    bert_activate(job->standard, cells);
    for (size_t row = 0; row < job->rows; row++)
        job->factors[row] = bert_standardise(job->model, job->standard + row * width);
    for (size_t cell = 0; cell < cells; cell++)
        job->output[cell] =
            job->standard[cell] * head.norm.gain[cell % width] + head.norm.bias[cell % width];
    bert_apply(&head.decoder, job->output, job->rows, job->chances);
    softmax_rows(job->chances, job->rows, job->head.pieces);
}

/* The gradients of a linear map's weights and bias, from `slopes` at its outputs. */
static void linear_gradients(const tuner *job, const float *input, const float *slopes,
                             size_t outputs, float *weights, float *bias)
{
    int width = (int)job->head.width;
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, (int)outputs, width, (int)job->rows, 1,
                slopes, (int)outputs, input, width, 0, weights, width);
    for (size_t row = 0; row < job->rows; row++)
        vector_add(bias, 1, slopes + row * outputs, outputs);
}

/* Carries one row's slopes back through the normalisation and GELU, in place. */
static void backward_row(tuner *job, size_t row, float *slopes)
{
    size_t width = job->head.width;
    const float *standard = job->standard + row * width, *linear = job->linear + row * width;
    float mean = 0;
    for (size_t index = 0; index < width; index++) {
        job->gradient.gain[index] += slopes[index] * standard[index];
        job->gradient.shift[index] += slopes[index];
        slopes[index] *= job->head.gain[index];
        mean += slopes[index] / (float)width;
    }
    float along = vector_dot(slopes, standard, width) / (float)width;
    for (size_t index = 0; index < width; index++) {
        float value = linear[index];
        float gelu_slope = (1 + erff(value * (float)M_SQRT1_2)) / 2 +
                           value * expf(-value * value / 2) / sqrtf(2 * (float)M_PI);
        slopes[index] =
            (slopes[index] - mean - along * standard[index]) * job->factors[row] * gelu_slope;
    }
}

static void backward(tuner *job)
{
    head_block *gradient = &job->gradient;
    size_t width = gradient->width, pieces = gradient->pieces;
    memset(gradient->transform, 0, gradient->size * sizeof(float));
    for (size_t row = 0; row < job->rows; row++)
        job->chances[row * pieces + job->answers[row]] -= 1;
    linear_gradients(job, job->output, job->chances, pieces, gradient->decoder,
                     gradient->decoder_bias);
    float *slopes = job->output;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)job->rows, (int)width, (int)pieces,
                1, job->chances, (int)pieces, job->head.decoder, (int)width, 0, slopes, (int)width);
    for (size_t row = 0; row < job->rows; row++)
        backward_row(job, row, slopes + row * width);
    linear_gradients(job, job->input, slopes, width, gradient->transform, gradient->transform_bias);
}

/* The constant under the root also keeps the moments clear of slow, subnormal floats. */
static void descend(tuner *job)
{
    const float first_decay = 0.9F, second_decay = 0.999F, floor = 1e-12F;
    float steps = (float)++job->steps;
    float rate =
        learning_rate * sqrtf(1 - powf(second_decay, steps)) / (1 - powf(first_decay, steps));
    for (size_t index = 0; index < job->head.size; index++) {
        float slope = job->gradient.transform[index] + floor;
        job->momentum[index] += (1 - first_decay) * (slope - job->momentum[index]);
        job->spread[index] += (1 - second_decay) * (slope * slope - job->spread[index]);
        job->head.transform[index] -=
            rate * job->momentum[index] / sqrtf(job->spread[index] + floor);
    }
}

/* Fills the places after the shortlist. What these pieces learn is overwritten by the next draw. */
static void draw_rest(tuner *job, const shortlist *list, random_source *random)
{
    size_t rest = list->ids->len - list->listed;
    for (size_t place = list->listed; place < job->head.pieces; place++) {
        uint32_t id = g_array_index(list->ids, uint32_t, list->listed + random_below(random, rest));
        copy_piece(&job->head, place, &job->model->head, id);
        job->head.decoder_bias[place] += logf((float)rest / (float)list->drawn);
    }
}

static void train(const bert *model, head_block head, const shortlist *list, const mask_set *set,
                  const bert_tuning *tuning, random_source *random)
{
    size_t width = model->width, count = set->answers->len, cells = BATCH * width;
    head_block gradient = block_new(width, head.pieces);
    g_autofree float *gradients = gradient.transform, *moments = g_new0(float, 2 * head.size),
                     *stages = g_new(float, 4 * cells + BATCH * head.pieces);
    g_autofree size_t *order = g_new(size_t, count);
    tuner job = {model,
                 head,
                 gradient,
                 moments,
                 moments + head.size,
                 .input = stages,
                 .linear = stages + cells,
                 .standard = stages + 2 * cells,
                 .output = stages + 3 * cells,
                 .chances = stages + 4 * cells};
    for (unsigned epoch = 0; epoch < tuning->epochs; epoch++) {
        random_permutation(random, order, count);
        for (size_t first = 0; first < count; first += BATCH) {
            job.rows = MIN(BATCH, count - first);
            for (size_t row = 0; row < job.rows; row++) {
                memcpy(job.input + row * width, state_at(model, set, order[first + row]),
                       width * sizeof(float));
                job.answers[row] = g_array_index(set->answers, uint32_t, order[first + row]);
            }
            draw_rest(&job, list, random);
            forward(&job);
            backward(&job);
            descend(&job);
        }
        if (!training_goes_on(&tuning->watcher, (epoch + 1.0) / tuning->epochs))
            break;
    }
}

/* Gives the model a head of its own, with the shortlist's pieces as they were tuned. */
static void adopt(bert *model, const head_block *shortened, const shortlist *list)
{
    head_block whole = block_new(model->width, model->vocabulary);
    bert_head tuned = block_as_head(shortened);
    copy_transform(&whole, &tuned);
    for (size_t id = 0; id < model->vocabulary; id++)
        copy_piece(&whole, id, &model->head, id);
    for (size_t place = 0; place < list->listed; place++)
        copy_piece(&whole, g_array_index(list->ids, uint32_t, place), &tuned, place);
    g_free(model->tuned);
    model->tuned = whole.transform;
    model->head = block_as_head(&whole);
}

bert_losses bert_tune(bert *model, const char *const *texts, size_t count,
                      const bert_tuning *tuning)
{
    random_source random = {tuning->seed};
    g_auto(mask_set) held_out = draw_masks(model, texts, count, HELD_OUT, tuning->share, &random);
    g_auto(mask_set) set = draw_masks(model, texts, count, MOST_EXAMPLES, tuning->share, &random);
    bert_losses losses = {.before = measure(model, &held_out, NULL)};
    if (set.answers->len > 0) {
        shortlist list = make_shortlist(model, &set);
        head_block head = block_new(model->width, list.listed + list.drawn);
        copy_transform(&head, &model->head);
        for (size_t place = 0; place < list.listed; place++)
            copy_piece(&head, place, &model->head, g_array_index(list.ids, uint32_t, place));
        train(model, head, &list, &set, tuning, &random);
        adopt(model, &head, &list);
        g_array_unref(list.ids);
        g_free(head.transform);
    }
    losses.after = measure(model, &held_out, NULL);
    return losses;
}
