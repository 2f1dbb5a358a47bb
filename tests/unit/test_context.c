#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <float.h>
#include <glib.h>
#include <math.h>

#include "common/ml/random.h"
#include "services/anomalyd/lab/context.h"

static void random_walk(float span[LAB_SPAN], float level, float gain)
{
    random_source random = {5};
    for (size_t index = 0; index < LAB_SPAN; index++)
        span[index] = level += gain * ((float)random_below(&random, 5) - 2);
}

static float feature(const float span[LAB_SPAN], const char *name)
{
    float features[CONTEXT_FEATURES];
    context_features(span + LAB_CONTEXT, 1, features);
    for (size_t index = 0; index < CONTEXT_FEATURES; index++)
        if (g_str_equal(context_feature_name(index), name))
            return features[index];
    return NAN;
}

static void every_feature_has_its_own_name(void **state)
{
    for (size_t index = 0; index < CONTEXT_FEATURES; index++) {
        assert_non_null(context_feature_name(index));
        for (size_t other = 0; other < index; other++)
            assert_string_not_equal(context_feature_name(index), context_feature_name(other));
    }
}

static void level_unit_and_sign_do_not_matter(void **state)
{
    float span[LAB_SPAN], first[CONTEXT_FEATURES], second[CONTEXT_FEATURES];
    random_walk(span, 0, 1);
    context_features(span + LAB_CONTEXT, 1, first);
    random_walk(span, 5000, -8);
    context_features(span + LAB_CONTEXT, 8, second);
    for (size_t index = 0; index < CONTEXT_FEATURES; index++)
        assert_true(fabsf(first[index] - second[index]) < 1e-5);
}

static void burst_is_found_with_its_height_and_length(void **state)
{
    const float span[LAB_SPAN] = {[LAB_CONTEXT + 5] = 9.9F, 9.9F, 9.9F};
    assert_true(feature(span, "return length") == 3);
    assert_true(fabsf(feature(span, "burst") - logf(10)) < 1e-5);
    assert_true(fabsf(feature(span, "single pulse") - logf(0.1F)) < 1e-5);
    assert_true(fabsf(feature(span, "still share") - 17.0F / 19) < 1e-5);
}

static void extreme_readings_give_finite_inputs(void **state)
{
    float span[LAB_SPAN];
    for (size_t index = 0; index < LAB_SPAN; index++)
        span[index] = index % 3 ? FLT_MAX : -FLT_MAX;
    for (input_set inputs = 0; inputs < INPUTS_COUNT; inputs++) {
        for (input_form form = 0; form < FORM_COUNT; form++) {
            const encoding code = {inputs, 0, 1e-9F, 1e-9F};
            g_autofree float *row = encoding_apply(&code, form, span + LAB_CONTEXT, 0, 1);
            for (size_t index = 0; index < encoding_width(&code, form); index++)
                assert_true(isfinite(row[index]));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_feature_has_its_own_name),
        cmocka_unit_test(level_unit_and_sign_do_not_matter),
        cmocka_unit_test(burst_is_found_with_its_height_and_length),
        cmocka_unit_test(extreme_readings_give_finite_inputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
