#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "services/anomalyd/lab/evaluate.h"
#include "services/anomalyd/lab/train.h"
#include "tests/unit/lab_rig.h"

enum { COUNT = 1000, TEST_COUNT = 200 };

static training_plan plan_for(model_family family, input_set inputs)
{
    return (training_plan){.family = family,
                           .inputs = inputs,
                           .cells = {2, {{FAULT_OFFSET, 3}, {FAULT_SPIKE, 16}}},
                           .pairs = 500,
                           .trials = 6,
                           .seconds = 1e6,
                           .seed = 1};
}

static GByteArray *train_file(const training_plan *plan)
{
    g_autofree double *readings = rig_signal(COUNT, 1);
    g_autoptr(lab_model) model = train_model(plan, (stretch){readings, COUNT}, NULL);
    assert_non_null(model);
    return model_save(model);
}

/* Of the model as it comes back from its file, on other readings. */
static double accuracy_of(const training_plan *plan)
{
    g_autoptr(GByteArray) file = train_file(plan);
    g_autoptr(lab_model) model = lab_model_load(file->data, file->len, NULL);
    assert_string_equal(lab_model_family(model), model_family_names[plan->family]);
    g_autofree double *readings = rig_signal(TEST_COUNT, 2);
    g_autoptr(score_sheet) sheet = sheet_new(&plan->cells, model->classes);
    fault_trial trial = {{readings, TEST_COUNT}, model_scale(model), &model->cells, 1};
    assert_true(evaluate_injected(model, &trial, sheet, NULL));
    g_autoptr(confusion) total = sheet_total(sheet, model->classes, false);
    assert_int_equal(confusion_total(total), 2 * 2 * (TEST_COUNT - LAB_SPAN + 1));
    return confusion_accuracy(total);
}

static void every_family_names_strong_faults(void **state)
{
    for (model_family family = 0; family < FAMILY_COUNT; family++) {
        training_plan plan = plan_for(family, INPUTS_CONTEXT);
        plan.by_kind = true;
        assert_in_range(100 * accuracy_of(&plan), 93, 100);
    }
}

static void window_alone_shows_a_large_offset(void **state)
{
    for (model_family family = 0; family < FAMILY_AUTO; family++) {
        training_plan plan = plan_for(family, INPUTS_WINDOW);
        plan.cells = (cell_list){2, {{FAULT_OFFSET, 5}, {FAULT_OFFSET, 6}}};
        assert_in_range(100 * accuracy_of(&plan), 93, 100);
    }
}

static void fault_of_no_size_cannot_be_learnt(void **state)
{
    training_plan plan = plan_for(FAMILY_XGBOOST, INPUTS_CONTEXT);
    plan.cells = (cell_list){2, {{FAULT_OFFSET, 0}, {FAULT_NOISE, 0}}};
    assert_true(accuracy_of(&plan) == 0.5);
}

static void search_repeats_for_a_seed_and_stacks_its_members(void **state)
{
    training_plan plan = plan_for(FAMILY_AUTO, INPUTS_CONTEXT);
    plan.pairs = 100;
    g_autoptr(GByteArray) first = train_file(&plan), second = train_file(&plan);
    assert_int_equal(first->len, second->len);
    assert_memory_equal(first->data, second->data, first->len);
    g_autoptr(lab_model) model = lab_model_load(first->data, first->len, NULL);
    assert_int_equal(model->member_count, MODEL_MAX_MEMBERS);
    assert_non_null(model->stacker);
}

static void search_with_no_time_keeps_its_first_candidate(void **state)
{
    training_plan plan = plan_for(FAMILY_AUTO, INPUTS_CONTEXT);
    plan.seconds = 0;
    g_autoptr(GByteArray) file = train_file(&plan);
    g_autoptr(lab_model) model = lab_model_load(file->data, file->len, NULL);
    assert_int_equal(model->member_count, 1);
}

static void useless_readings_are_refused(void **state)
{
    double readings[COUNT];
    ferrule_error error;
    for (size_t slope = 0; slope < 2; slope++) {
        for (size_t index = 0; index < COUNT; index++)
            readings[index] = 5 + 0.1 * (double)(slope * index);
        assert_false(train_check_readings((stretch){readings, COUNT}, &error));
        assert_non_null(strstr(error.message, "hardly vary"));
    }
    assert_false(train_check_readings((stretch){readings, 100}, &error));
    assert_non_null(strstr(error.message, "there are 21"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_family_names_strong_faults),
        cmocka_unit_test(window_alone_shows_a_large_offset),
        cmocka_unit_test(fault_of_no_size_cannot_be_learnt),
        cmocka_unit_test(search_repeats_for_a_seed_and_stacks_its_members),
        cmocka_unit_test(search_with_no_time_keeps_its_first_candidate),
        cmocka_unit_test(useless_readings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
