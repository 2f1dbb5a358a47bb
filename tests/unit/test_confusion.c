#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#include "common/ml/confusion.h"

static confusion *sample(void)
{
    const size_t counts[] = {8, 1, 1, 0, 2, 3, 1, 0, 0, 0, 4, 0, 0, 0, 0, 0};
    confusion *matrix = confusion_new(4);
    memcpy(matrix->counts, counts, sizeof counts);
    return matrix;
}

static void measures_follow_their_definitions(void **state)
{
    g_autoptr(confusion) matrix = sample();
    class_measures second = confusion_measures(matrix, 1);
    assert_int_equal(confusion_total(matrix), 20);
    assert_true(confusion_accuracy(matrix) == 0.75);
    assert_int_equal(second.support, 6);
    assert_true(second.precision == 0.75 && second.recall == 0.5 && second.f1 == 0.6);
    assert_true(fabs(confusion_macro_f1(matrix) - (0.8 + 0.6 + 0.8) / 3) < 1e-12);
}

static void nothing_measured_is_not_a_score(void **state)
{
    g_autoptr(confusion) matrix = confusion_new(2);
    assert_true(isnan(confusion_accuracy(matrix)) && isnan(confusion_macro_f1(matrix)));
    confusion_add(matrix, 1, 0);
    class_measures missed = confusion_measures(matrix, 1);
    assert_true(isnan(missed.precision) && missed.recall == 0 && missed.f1 == 0);
}

static void merging_into_two_classes_joins_the_rest(void **state)
{
    g_autoptr(confusion) matrix = sample();
    g_autoptr(confusion) binary = confusion_new(2);
    confusion_merge(binary, matrix);
    assert_memory_equal(binary->counts, ((size_t[]){8, 2, 2, 8}), 4 * sizeof(size_t));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(measures_follow_their_definitions),
        cmocka_unit_test(nothing_measured_is_not_a_score),
        cmocka_unit_test(merging_into_two_classes_joins_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
