#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "services/anomalyd/lab/features.h"

static void expect(const float *window, size_t size, const float expected[FEATURE_COUNT])
{
    float features[FEATURE_COUNT];
    features_of_window(window, size, features);
    for (size_t index = 0; index < FEATURE_COUNT; index++)
        assert_float_equal(features[index], expected[index], 1e-5);
}

static void statistics_match_their_definitions(void **state)
{
    expect((float[]){9, 4, 2, 5, 4, 7, 4, 5}, 8, (float[]){5, 2, 0.65625F, -0.21875F, 4.5F, 4});
}

static void flat_window_has_no_shape(void **state)
{
    expect((float[]){20.1F, 20.1F, 20.1F}, 3, (float[]){20.1F, 0, 0, 0, 20.1F, 20.1F});
}

static void tied_mode_is_the_lowest(void **state)
{
    expect((float[]){3, 3, 1, 1}, 4, (float[]){2, 1, 0, -2, 2, 1});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statistics_match_their_definitions),
        cmocka_unit_test(flat_window_has_no_shape),
        cmocka_unit_test(tied_mode_is_the_lowest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
