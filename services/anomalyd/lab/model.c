#include "services/anomalyd/lab/model_parts.h"

#include <math.h>

#include "common/ml/softmax.h"

enum { JUDGED_AT_ONCE = 256 };

const char *const model_family_names[FAMILY_COUNT + 1] = {"xgboost", "cnn",  "lstm",
                                                          "tcn",     "auto", NULL};

void model_member_clear(model_member *member)
{
    g_clear_pointer(&member->trees, booster_free);
    g_clear_pointer(&member->layers, network_free);
}

void lab_model_free(lab_model *model)
{
    if (!model)
        return;
    for (size_t index = 0; index < model->member_count; index++)
        model_member_clear(&model->members[index]);
    network_free(model->stacker);
    g_free(model);
}

const char *lab_model_family(const lab_model *model)
{
    return model_family_names[model->family];
}

const char *lab_model_sensor(const lab_model *model)
{
    return model->sensor;
}

size_t lab_model_span(const lab_model *model)
{
    return encoding_span(&model->code);
}

const float *model_importance(const lab_model *model)
{
    for (size_t index = 0; index < model->member_count; index++)
        if (model->members[index].trees && model->members[index].form == FORM_FEATURES)
            return booster_importance(model->members[index].trees);
    return NULL;
}

void model_member_predict(const model_member *member, const float *rows, size_t count,
                          float *probabilities)
{
    if (member->trees)
        booster_predict(member->trees, rows, count, probabilities);
    else
        network_predict(member->layers, rows, count, probabilities);
}

/* Logarithms, so that a linear stacker multiplies opinions; floored, so that no member's certainty
 * can outvote all the others. */
void model_stack_opinions(const lab_model *model, size_t member, const float *probabilities,
                          size_t count, float *rows)
{
    size_t classes = model->classes, width = model->member_count * classes;
    for (size_t row = 0; row < count; row++)
        for (size_t column = 0; column < classes; column++)
            rows[row * width + member * classes + column] =
                logf(probabilities[row * classes + column] + 1e-3F);
}

static void predict(lab_model *model, const float *windows, size_t stride, size_t count,
                    float *probabilities)
{
    float *encoded[FORM_COUNT] = {0};
    g_autofree float *opinions =
        g_malloc_n(count * model->member_count, model->classes * sizeof *opinions);
    for (size_t index = 0; index < model->member_count; index++) {
        const model_member *member = &model->members[index];
        if (!encoded[member->form])
            encoded[member->form] =
                encoding_apply(&model->code, member->form, windows, stride, count);
        model_member_predict(member, encoded[member->form], count, probabilities);
        if (model->stacker)
            model_stack_opinions(model, index, probabilities, count, opinions);
    }
    if (model->stacker)
        network_predict(model->stacker, opinions, count, probabilities);
    for (input_form form = 0; form < FORM_COUNT; form++)
        g_free(encoded[form]);
}

static lab_verdict verdict_of(const lab_model *model, const float *window,
                              const float *probabilities)
{
    bool by_kind = model->classes == KIND_CLASSES;
    for (const float *at = window + LAB_WINDOW - lab_model_span(model); at < window + LAB_WINDOW;
         at++)
        if (!isfinite(*at)) /* no sensor reads that, and the model's answer means nothing */
            return (lab_verdict){1, by_kind ? FAULT_OUTLIER : -1};
    return (lab_verdict){1 - probabilities[0],
                         by_kind ? (int)softmax_winner(probabilities + 1, FAULT_GENERATED_KINDS)
                                 : -1};
}

bool model_judge_windows(lab_model *model, const float *windows, size_t stride, size_t count,
                         lab_verdict *verdicts, ferrule_error *error)
{
    float probabilities[JUDGED_AT_ONCE * KIND_CLASSES] = {0};
    for (size_t index = 0; index < count; index++) {
        const float *window = windows + index * stride;
        size_t place = index % JUDGED_AT_ONCE;
        if (place == 0)
            predict(model, window, stride, MIN(count - index, JUDGED_AT_ONCE), probabilities);
        verdicts[index] = verdict_of(model, window, probabilities + place * model->classes);
        if (isnan(verdicts[index].fault))
            return error_set(error, FERRULE_INVALID,
                             "the %s model's weights overflow; train it again",
                             lab_model_family(model));
    }
    return true;
}

bool lab_model_judge(lab_model *model, const float *readings, size_t count, lab_verdict *verdicts,
                     ferrule_error *error)
{
    size_t span = lab_model_span(model);
    return count == 0 ||
           model_judge_windows(model, readings + span - LAB_WINDOW, span, count, verdicts, error);
}
