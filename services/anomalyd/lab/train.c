#include "services/anomalyd/lab/train.h"

#include <float.h>
#include <math.h>

#include "services/anomalyd/lab/learners.h"
#include "services/anomalyd/lab/search.h"

static float mean_of(stretch readings)
{
    double total = 0, count = 0;
    for (size_t index = 0; index < readings.count; index++) {
        if (!isnan(readings.values[index])) {
            total += readings.values[index];
            count++;
        }
    }
    return (float)(total / fmax(count, 1));
}

bool train_check_readings(stretch readings, ferrule_error *error)
{
    size_t windows = stretch_windows(readings);
    if (windows < TRAIN_LEAST_WINDOWS)
        return error_set(error, FERRULE_INVALID,
                         "training needs %d windows of %d readings with none missing, and there "
                         "are %zu; give a longer recording",
                         TRAIN_LEAST_WINDOWS, LAB_SPAN, windows);
    signal_scale scale = signal_scale_measure(readings.values, readings.count);
    if (scale.step <= FLT_EPSILON * (fabsf(mean_of(readings)) + scale.spread) + FLT_MIN)
        return error_set(error, FERRULE_INVALID,
                         "the readings hardly vary from one to the next, so a fault has no scale; "
                         "choose a measured quantity, not a constant or a counter");
    return true;
}

static bool fit(const training_plan *plan, const window_set *set, lab_model *model,
                ferrule_error *error)
{
    g_autofree uint32_t *labels = g_new(uint32_t, set->count);
    for (size_t index = 0; index < set->count; index++)
        labels[index] = window_set_label(set, &plan->cells, index, model->classes);
    float *rows[FORM_COUNT] = {0};
    example_set examples[FORM_COUNT];
    for (input_form form = 0; form < FORM_COUNT; form++) {
        if (plan->family == FAMILY_AUTO || form == learner_form((learner_kind)plan->family))
            rows[form] =
                encoding_apply(&model->code, form, set->spans + LAB_CONTEXT, LAB_SPAN, set->count);
        examples[form] = (example_set){rows[form], labels, set->count,
                                       encoding_width(&model->code, form), model->classes};
    }

    random_source random = {~plan->seed};
    bool fitted;
    if (plan->family == FAMILY_AUTO) {
        fitted = search_ensemble(plan, examples, &random, model, error);
    } else {
        learner settings = learner_default((learner_kind)plan->family);
        fitted = learner_fit(&settings, &examples[learner_form(settings.kind)], plan->watcher,
                             &random, &model->members[model->member_count++], error);
    }
    for (input_form form = 0; form < FORM_COUNT; form++)
        g_free(rows[form]);
    return fitted;
}

lab_model *train_model(const training_plan *plan, stretch readings, ferrule_error *error)
{
    if (!train_check_readings(readings, error))
        return NULL;
    signal_scale scale = signal_scale_measure(readings.values, readings.count);
    g_autoptr(lab_model) model = g_new0(lab_model, 1);
    model->family = plan->family;
    model->cells = plan->cells;
    model->classes = plan->by_kind ? KIND_CLASSES : BINARY_CLASSES;
    model->code = (encoding){plan->inputs, mean_of(readings), (float)scale.spread,
                             (float)scale.step, (float)scale.resolution};

    size_t pairs = plan->pairs ? plan->pairs : 2000 + 1000 * plan->cells.count;
    g_autoptr(window_set) set = window_set_new(&(window_recipe){
        readings, scale, &plan->cells, pairs, plan->inputs == INPUTS_CONTEXT, plan->seed});
    return fit(plan, set, model, error) ? g_steal_pointer(&model) : NULL;
}

signal_scale model_scale(const lab_model *model)
{
    return (signal_scale){model->code.spread, model->code.step, model->code.resolution};
}
