#include "services/vulnd/weakness/train.h"

#include <math.h>

#include "common/ml/softmax.h"
#include "services/vulnd/weakness/model_private.h"
#include "services/vulnd/weakness/syllabus.h"

#define LEARNING_RATE 0.006

enum { LAST_EPOCHS = 3 };

const char *const model_kind_names[] = {"linear", "bilstm", "ensemble", "auto", NULL};

typedef struct {
    const training_plan *plan;
    weakness_model *model;
    lesson_set all, taught, held_out;
    random_source random;
    double from, to; /* the share of the work that the present step covers */
} training;

static bool show_network_progress(void *context, double share_done)
{
    const training *job = context;
    progress_show(job->plan->bar, job->from + share_done * (job->to - job->from),
                  "training the Bi-LSTM");
    return true;
}

static float *try_linear(training *job)
{
    progress_show(job->plan->bar, 0, "training the linear model");
    g_autoptr(linear) model = linear_train(&job->taught, &job->random);
    float *scores = g_malloc_n(job->held_out.count + 1, job->all.classes * sizeof *scores);
    word_list words;
    for (size_t index = 0; index < job->held_out.count; index++) {
        words_split(job->held_out.items[index].text, &words);
        linear_score(model, &words, scores + index * job->all.classes);
    }
    return scores;
}

static unsigned train_network(training *job, size_t held_out, unsigned epochs, double rate)
{
    bilstm_options options = {
        .epochs = epochs, .learning_rate = rate, .watcher = {show_network_progress, job}};
    return sequence_train(job->model->network, &job->all, held_out, options, &job->random);
}

static float *try_network(training *job)
{
    progress_show(job->plan->bar, 0.05, "preparing word vectors");
    job->model->network = sequence_new(&job->all, job->plan->vectors, &job->random);
    job->from = 0.15;
    job->to = 0.8;
    unsigned kept = train_network(job, job->held_out.count, job->plan->epochs, LEARNING_RATE);
    json_object_set_new(job->model->summary, "epochs", json_integer(kept));
    float *scores = g_malloc_n(job->held_out.count + 1, job->all.classes * sizeof *scores);
    g_autofree const char **texts = g_new(const char *, job->held_out.count + 1);
    for (size_t index = 0; index < job->held_out.count; index++)
        texts[index] = job->held_out.items[index].text;
    sequence_score(job->model->network, texts, job->held_out.count, scores);
    return scores;
}

typedef struct {
    double top1;
    double brier; /* the mean squared error of the probabilities */
} validation;

static validation validate(const lesson_set *held_out, const calibration *fitted, score_pair scores)
{
    float chances[LESSON_MAX_CLASSES];
    validation found = {0};
    double share = 1 / (double)MAX(held_out->count, 1);
    for (size_t text = 0; text < held_out->count; text++) {
        const lesson *truth = &held_out->items[text];
        calibration_apply(fitted, score_pair_of(scores, text, held_out->classes), held_out->classes,
                          chances);
        found.top1 += share * lesson_has(truth, softmax_winner(chances, held_out->classes));
        for (size_t index = 0; index < held_out->classes; index++)
            found.brier += share * pow((double)chances[index] - lesson_has(truth, index), 2);
    }
    return found;
}

/* Calibrates each kind that can be made of these scores, and keeps the best or the one asked for.
 */
static model_kind choose_kind(training *job, score_pair both)
{
    const score_pair parts[] = {[KIND_LINEAR] = {both.linear, NULL},
                                [KIND_BILSTM] = {NULL, both.network},
                                [KIND_ENSEMBLE] = both};
    json_t *figures = json_object();
    model_kind asked = job->plan->kind, chosen = asked;
    double lowest = INFINITY;
    for (model_kind kind = 0; kind < KIND_AUTO; kind++) {
        if (kind != asked && !(both.linear && both.network))
            continue;
        calibration fitted = calibration_fit(parts[kind], &job->held_out);
        validation found = validate(&job->held_out, &fitted, parts[kind]);
        json_object_set_new(figures, model_kind_names[kind],
                            json_pack("{sf sf}", "top1", found.top1, "brier", found.brier));
        if (kind == asked || (asked == KIND_AUTO && found.brier < lowest)) {
            job->model->calibrated = fitted;
            chosen = kind;
            lowest = found.brier;
        }
    }
    json_object_set_new(job->model->summary, "validation", figures);
    json_object_set_new(job->model->summary, "kind", json_string(model_kind_names[chosen]));
    return chosen;
}

static void fit(training *job)
{
    model_kind kind = job->plan->kind;
    g_autofree float *linear_scores = kind != KIND_BILSTM ? try_linear(job) : NULL;
    g_autofree float *network_scores = kind != KIND_LINEAR ? try_network(job) : NULL;
    kind = choose_kind(job, (score_pair){linear_scores, network_scores});

    /* The texts that were held out are the newest, and too good to waste. */
    job->from = 0.8;
    job->to = 0.95;
    if (kind == KIND_LINEAR)
        g_clear_pointer(&job->model->network, sequence_free);
    else
        train_network(job, 0, MIN(LAST_EPOCHS, job->plan->epochs), LEARNING_RATE / 2);
    progress_show(job->plan->bar, job->model->network ? 0.95 : 0.5, "training on every text");
    if (kind != KIND_BILSTM)
        job->model->linear = linear_train(&job->all, &job->random);
}

weakness_model *weakness_train(const labelled_text *texts, size_t count,
                               const catalogue *weaknesses, const training_plan *plan,
                               ferrule_error *error)
{
    g_autoptr(json_t) classes = classes_choose(texts, count, weaknesses, plan->classes);
    weakness_model *model = weakness_model_new(classes);
    if (!model) {
        error_format(
            error, FERRULE_INVALID,
            "%zu labelled texts give %zu classes of at least %u texts, and a model needs 2 "
            "to %d; give more texts, or change --min-texts",
            count, json_array_size(classes), plan->classes.least_texts, LESSON_MAX_CLASSES);
        return NULL;
    }
    g_auto(syllabus) course = syllabus_draw_up(texts, count, weaknesses, model, plan->seed);
    lesson_set all = {(const lesson *)course.lessons->data,
                      course.lessons->len,
                      model->class_count,
                      course.vague_parents,
                      plan->multi_label,
                      course.is_short};
    training job = {plan, model, all, all, all, .random = {plan->seed}};
    job.taught.count -= course.held_out;
    job.held_out.items += job.taught.count;
    job.held_out.count = course.held_out;
    model->summary =
        json_pack("{sI sI sI sb sI ss}", "texts", (json_int_t)course.texts, "left_out",
                  (json_int_t)(count - course.texts), "classes", (json_int_t)model->class_count,
                  "multi_label", plan->multi_label, "held_out", (json_int_t)course.held_out,
                  "held_out_by", course.by_date ? "date" : "text");
    fit(&job);
    return model;
}
