#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "services/anomalyd/lab/faults.h"

enum { SIZE = 20 };

static const signal_scale scale = {.spread = 10, .step = 2};

/* What a fault adds to the readings 0, 1, 2 and so on. Returns how many it changed. */
static size_t changes_of(fault_kind kind, double intensity, uint64_t seed, double changes[SIZE])
{
    size_t changed = 0;
    for (size_t index = 0; index < SIZE; index++)
        changes[index] = (double)index;
    fault_inject(kind, intensity, &scale, &(random_source){seed}, changes, SIZE);
    for (size_t index = 0; index < SIZE; index++) {
        changes[index] -= (double)index;
        changed += changes[index] != 0;
    }
    return changed;
}

static void scale_passes_over_gaps(void **state)
{
    signal_scale measured = signal_scale_measure((double[]){1, 3, 1, NAN, 3, 3}, 6);
    assert_float_equal(measured.spread, sqrt(0.96), 1e-6);
    assert_float_equal(measured.step, sqrt(8.0 / 3), 1e-6);
    assert_float_equal(measured.resolution, 2, 0);
    assert_float_equal(signal_scale_measure(NULL, 0).spread, 0, 0);
}

static void long_faults_follow_their_formulas(void **state)
{
    double stuck[SIZE], offset[SIZE], drift[SIZE];
    changes_of(FAULT_STUCK, 0, 1, stuck);
    changes_of(FAULT_OFFSET, 3, 1, offset);
    changes_of(FAULT_DRIFT, 1, 1, drift);
    for (int index = 0; index < SIZE; index++) {
        assert_float_equal(stuck[index], -index, 0);
        assert_float_equal(fabs(offset[index]), 30, 1e-6);
        assert_float_equal(fabs(drift[index]), 10 * expm1(3.0 * index / 19) / expm1(3), 1e-5);
    }
}

static void short_faults_have_their_length_size_and_both_signs(void **state)
{
    double changes[SIZE], total = 0, noise = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        assert_int_equal(changes_of(FAULT_OUTLIER, 8, seed, changes), 1);
        for (size_t index = 0; index < SIZE; index++) {
            assert_true(changes[index] == 0 || fabs(changes[index]) == 16);
            total += changes[index];
        }
        assert_in_range(changes_of(FAULT_SPIKE, 8, seed, changes), 2, 4);
        for (size_t index = 0; index < SIZE; index++)
            assert_true(changes[index] == 0 || fabs(fabs(changes[index]) - 16) <= 4);
        changes_of(FAULT_NOISE, 4, seed, changes);
        for (size_t index = 0; index < SIZE; index++)
            noise += changes[index] * changes[index] / (200 * SIZE);
    }
    assert_true(fabs(total) < 16 * 50);
    assert_float_equal(sqrt(noise), 8, 0.3);
}

static void changes_are_rounded_and_gaps_kept(void **state)
{
    double readings[] = {NAN, 5, 6};
    const signal_scale coarse = {.spread = 1, .step = 1, .resolution = 0.5};
    fault_apply(FAULT_STUCK, 0.7, &coarse, &(random_source){1}, readings, 3);
    assert_true(isnan(readings[0]));
    assert_float_equal(fabs(readings[1] - 5), 0.5, 0);
    assert_float_equal(readings[2], readings[1], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scale_passes_over_gaps),
        cmocka_unit_test(long_faults_follow_their_formulas),
        cmocka_unit_test(short_faults_have_their_length_size_and_both_signs),
        cmocka_unit_test(changes_are_rounded_and_gaps_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
