/* Candidates learn from most of the examples and are ranked by their cross-entropy on the rest.
 * Each kind of classifier is tried once as it comes, and then with random settings. The best few
 * become the members, and a linear stacker learns from their opinions of the held-out examples,
 * which none of them has seen, how far to trust each. When time runs out the candidate in training
 * stops where it is, and competes like the others. */
#include "services/anomalyd/lab/search.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "services/anomalyd/lab/learners.h"

/* Neighbouring windows overlap, so examples are held out in long blocks: the last of every eight.
 */
enum { BLOCKS = 40, HELD_OUT_EVERY = 8 };

typedef struct {
    model_member member;
    float *opinions; /* of the held-out examples */
    double loss;
} candidate;

typedef struct {
    const training_plan *plan;
    example_set taught[FORM_COUNT], held_out[FORM_COUNT];
    GPtrArray *owned; /* the arrays of those sets */
    double started;
    unsigned trial;
    size_t kept;
    candidate best[MODEL_MAX_MEMBERS + 1]; /* lowest loss first, and room for a newcomer */
} search;

static double processor_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool has_time(void *context, double trial_done)
{
    const search *state = context;
    double spent = (processor_seconds() - state->started) / state->plan->seconds;
    double tried = (state->trial + trial_done) / state->plan->trials;
    return training_goes_on(&state->plan->watcher, fmax(spent, tried)) && spent < 1;
}

static example_set select_part(search *state, const example_set *all, bool held_out)
{
    float *rows = g_malloc_n(all->count, all->width * sizeof *rows);
    uint32_t *labels = g_new(uint32_t, all->count);
    g_ptr_array_add(state->owned, rows);
    g_ptr_array_add(state->owned, labels);
    size_t count = 0;
    for (size_t index = 0; index < all->count; index++) {
        if (((index * BLOCKS / all->count + 1) % HELD_OUT_EVERY == 0) != held_out)
            continue;
        memcpy(rows + count * all->width, all->rows + index * all->width,
               all->width * sizeof *rows);
        labels[count++] = all->labels[index];
    }
    return (example_set){rows, labels, count, all->width, all->classes};
}

static void examine(candidate *entry, const example_set *held_out)
{
    entry->opinions = g_malloc_n(held_out->count, held_out->classes * sizeof *entry->opinions);
    model_member_predict(&entry->member, held_out->rows, held_out->count, entry->opinions);
    for (size_t index = 0; index < held_out->count; index++)
        entry->loss -=
            log(entry->opinions[index * held_out->classes + held_out->labels[index]] + 1e-3);
}

static void candidate_clear(candidate *entry)
{
    model_member_clear(&entry->member);
    g_free(entry->opinions);
}

static bool try_next(search *state, random_source *random, ferrule_error *error)
{
    static const learner_kind order[LEARNER_COUNT] = {LEARNER_TREES, LEARNER_PERCEPTRON,
                                                      LEARNER_CNN, LEARNER_LSTM, LEARNER_TCN};
    learner_kind kind = order[state->trial % LEARNER_COUNT];
    learner settings =
        state->trial < LEARNER_COUNT ? learner_default(kind) : learner_vary(kind, random);
    candidate entry = {0};
    if (!learner_fit(&settings, &state->taught[learner_form(kind)],
                     (training_watcher){has_time, state}, random, &entry.member, error))
        return false;
    examine(&entry, &state->held_out[learner_form(kind)]);

    size_t place = state->kept++;
    for (; place > 0 && state->best[place - 1].loss > entry.loss; place--)
        state->best[place] = state->best[place - 1];
    state->best[place] = entry;
    if (state->kept > MODEL_MAX_MEMBERS)
        candidate_clear(&state->best[--state->kept]);
    state->trial++;
    return true;
}

/* The stacker starts as the members' plain average, and moves only as far as the examples push it.
 * A dense layer's weights are its biases, then a row for each input. */
static void start_as_average(const lab_model *model)
{
    size_t count, classes = model->classes;
    float *weights = network_weights(model->stacker, &count);
    memset(weights, 0, count * sizeof *weights);
    for (size_t input = 0; input < model->member_count * classes; input++)
        weights[(1 + input) * classes + input % classes] = 1 / (float)model->member_count;
}

static bool stack(search *state, random_source *random, lab_model *model, ferrule_error *error)
{
    example_set opinions = state->held_out[FORM_FEATURES];
    model->member_count = state->kept;
    opinions.width = model->member_count * model->classes;
    g_autofree float *rows = g_malloc_n(opinions.count, opinions.width * sizeof *rows);
    opinions.rows = rows;
    for (size_t index = 0; index < state->kept; index++) {
        model->members[index] = state->best[index].member;
        state->best[index].member = (model_member){0};
        model_stack_opinions(model, index, state->best[index].opinions, opinions.count, rows);
    }
    if (model->member_count == 1)
        return true;
    model->stacker = network_new(
        &(network_spec){.steps = 1, .channels = opinions.width, .classes = model->classes}, random,
        error);
    if (!model->stacker)
        return false;
    start_as_average(model);
    network_train(model->stacker, &opinions,
                  &(network_options){.epochs = 4, .learning_rate = 0.002}, random);
    return true;
}

bool search_ensemble(const training_plan *plan, const example_set examples[FORM_COUNT],
                     random_source *random, lab_model *model, ferrule_error *error)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    search state = {.plan = plan, .owned = owned, .started = processor_seconds()};
    for (input_form form = 0; form < FORM_COUNT; form++) {
        state.taught[form] = select_part(&state, &examples[form], false);
        state.held_out[form] = select_part(&state, &examples[form], true);
    }
    bool fine;
    do
        fine = try_next(&state, random, error);
    while (fine && state.trial < plan->trials && has_time(&state, 0));
    fine = fine && stack(&state, random, model, error);
    for (size_t index = 0; index < state.kept; index++)
        candidate_clear(&state.best[index]);
    return fine;
}
