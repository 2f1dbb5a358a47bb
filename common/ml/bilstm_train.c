/* The dense weights descend by Adam. A batch touches few of the word vectors, so those descend one
 * by one, each at a rate that falls with the size of its own past gradients. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "common/ml/bilstm_private.h"
#include "common/ml/optimiser.h"
#include "common/ml/softmax.h"

enum { PATIENCE = 3, SORTED_RUN = 32 * NETWORK_BATCH };

#define WEIGHT_DECAY 0.05F
#define VECTOR_RATE 40.0F /* times the dense weights' */

typedef struct {
    bilstm *model;
    const bilstm_options *options;
    random_source *random;
    optimiser *adam;
    float *vector_squares;
} trainer;

double bilstm_loss(float *scores, size_t classes, const token_text *text, bool multi_label)
{
    float share = multi_label ? 1 : 1 / (float)text->label_count;
    double loss = 0;
    if (!multi_label)
        softmax_rows(scores, 1, classes);
    for (size_t index = 0; multi_label && index < classes; index++)
        scores[index] = 1 / (1 + expf(-CLAMP(scores[index], -30, 30)));
    for (size_t index = 0; index < text->label_count; index++) {
        loss -= share * log((double)scores[text->labels[index]] + FLT_MIN);
        scores[text->labels[index]] -= share;
    }
    for (size_t index = 0; index < classes; index++) {
        if (multi_label && scores[index] > 0)
            loss -= log(1 - (double)scores[index] + FLT_MIN);
        scores[index] *= (float)(fabsf(scores[index]) > 1e-6F); /* no slow denormals */
    }
    return loss;
}

static void move_vector(trainer *job, uint32_t token, const float *restrict gradient, float rate)
{
    size_t width = job->model->spec.embedding;
    float *restrict vector = bilstm_vector(job->model, token), squares = 0;
    for (size_t index = 0; index < width; index++)
        squares += gradient[index] * gradient[index];
    job->vector_squares[token] += squares / (float)width;
    rate /= sqrtf(job->vector_squares[token] + 1e-5F);
    for (size_t index = 0; index < width; index++)
        vector[index] -= rate * gradient[index];
}

static void learn(trainer *job, const text_batch *batch, float rate)
{
    bilstm *model = job->model;
    size_t classes = model->spec.classes;
    bilstm_forward(model, batch, job->random);
    for (size_t index = 0; index < batch->count; index++)
        bilstm_loss(model->scores + index * classes, classes, batch->texts[index],
                    job->options->multi_label);
    for (size_t index = 0; index < batch->count * classes; index++)
        model->scores[index] /= NETWORK_BATCH;
    bilstm_backward(model, batch, job->adam->gradient);
    optimiser_descend(job->adam, rate, WEIGHT_DECAY);
    for (size_t direction = 0; direction < BILSTM_DIRECTIONS; direction++)
        for (size_t index = 0; index < batch->count; index++)
            for (size_t step = 0; step < batch->texts[index]->length; step++) {
                size_t row = step * batch->count + index;
                move_vector(job, model->tokens[direction][row],
                            model->input_gradients[direction] + row * model->spec.embedding,
                            VECTOR_RATE * rate);
            }
}

/* Systematic sampling: evenly spaced points along the shuffled texts' weights, so that each text is
 * drawn as nearly its due number of times as can be. */
static void draw(const token_text *texts, size_t count, const token_text **drawn, size_t wanted,
                 random_source *random)
{
    g_autofree size_t *order = g_new(size_t, count);
    g_autofree size_t *places = g_new(size_t, wanted);
    random_permutation(random, order, count);
    random_permutation(random, places, wanted);
    double total = 0, passed = 0, offset = random_uniform(random, 0, 1);
    for (size_t index = 0; index < count; index++)
        total += texts[index].weight;
    for (size_t point = 0, at = 0; point < wanted; point++) {
        double position = ((double)point + offset) * total / (double)wanted;
        while (at + 1 < count && passed + texts[order[at]].weight < position)
            passed += texts[order[at++]].weight;
        drawn[places[point]] = &texts[order[at]];
    }
    for (size_t first = 0; first < wanted; first += SORTED_RUN)
        bilstm_sort(drawn + first, MIN(wanted - first, SORTED_RUN));
}

static bool run_epoch(trainer *job, const token_text *texts, size_t count, unsigned epoch)
{
    const bilstm_options *options = job->options;
    size_t wanted = options->epoch_texts, batches = (wanted + NETWORK_BATCH - 1) / NETWORK_BATCH;
    g_autofree const token_text **drawn = g_new(const token_text *, wanted);
    g_autofree size_t *order = g_new(size_t, batches);
    draw(texts, count, drawn, wanted, job->random);
    random_permutation(job->random, order, batches);
    for (size_t step = 0; step < batches; step++) {
        size_t first = order[step] * NETWORK_BATCH;
        text_batch batch = {.count = MIN(wanted - first, NETWORK_BATCH)};
        memcpy(batch.texts, drawn + first, batch.count * sizeof *drawn);
        double done = (epoch + ((double)step + 0.5) / (double)batches) / options->epochs;
        learn(job, &batch, (float)(options->learning_rate * optimiser_schedule(done)));
        if (!training_goes_on(&options->watcher, done))
            return false;
    }
    return true;
}

static double validation_loss(bilstm *model, const bilstm_options *options)
{
    size_t classes = model->spec.classes;
    g_autofree float *scores = g_malloc_n(options->validation_count, classes * sizeof *scores);
    bilstm_score(model, options->validation, options->validation_count, scores);
    double loss = 0;
    for (size_t index = 0; index < options->validation_count; index++)
        loss += bilstm_loss(scores + index * classes, classes, &options->validation[index],
                            options->multi_label);
    return loss;
}

unsigned bilstm_train(bilstm *model, const token_text *texts, size_t count,
                      const bilstm_options *options, random_source *random)
{
    size_t size = model->weight_count * sizeof(float);
    g_auto(optimiser) adam = optimiser_start(model->weights, model->dense_count);
    g_autofree float *vector_squares = g_new0(float, model->spec.vocabulary);
    g_autofree float *best = g_memdup2(model->weights, size);
    trainer job = {model, options, random, &adam, vector_squares};
    double lowest = INFINITY;
    unsigned kept = 0;
    bool goes_on = true;
    for (unsigned epoch = 0; goes_on && epoch < MIN(options->epochs, kept + PATIENCE); epoch++) {
        goes_on = run_epoch(&job, texts, count, epoch);
        double loss = validation_loss(model, options);
        if (loss <= lowest) {
            lowest = loss;
            kept = epoch + 1;
            memcpy(best, model->weights, size);
        }
    }
    memcpy(model->weights, best, size);
    return kept;
}
