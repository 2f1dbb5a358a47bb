#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "services/anomalyd/lab/sheet.h"

static double needed_for(const size_t right_of_100[4])
{
    cell_list whole = cells_whole_grid();
    g_autoptr(score_sheet) sheet = sheet_new(&whole, 2);
    for (size_t level = 0; level < 4; level++) {
        fault_cell cell = {FAULT_SPIKE, fault_grid_of(FAULT_SPIKE)->intensities[level]};
        for (size_t window = 0; right_of_100[level] > 0 && window < 100; window++)
            confusion_add(sheet_cell(sheet, &cell), 1, window < right_of_100[level]);
    }
    return sheet_needed_intensity(sheet, FAULT_SPIKE);
}

static void needed_intensity_holds_for_all_stronger_ones(void **state)
{
    assert_true(needed_for((size_t[]){60, 95, 97, 99}) == 4);
    assert_true(needed_for((size_t[]){96, 94, 97, 99}) == 8);
    assert_true(isinf(needed_for((size_t[]){96, 96, 96, 94})));
    assert_true(isnan(needed_for((size_t[]){0, 0, 0, 99})));
}

static void wrong_kind_is_still_a_detection(void **state)
{
    const cell_list list = {2, {{FAULT_OUTLIER, 2}, {FAULT_OUTLIER, 16}}};
    g_autoptr(score_sheet) sheet = sheet_new(&list, 7);
    confusion_add(sheet->outcomes[0], 1 + FAULT_OUTLIER, 0);
    confusion_add(sheet->outcomes[1], 1 + FAULT_OUTLIER, 1 + FAULT_SPIKE);
    g_autoptr(confusion) by_kind = sheet_total(sheet, 7, false);
    assert_true(confusion_accuracy(by_kind) == 0);
    assert_true(sheet_accuracy(sheet, false) == 0.5);
    assert_true(sheet_accuracy(sheet, true) == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(needed_intensity_holds_for_all_stronger_ones),
        cmocka_unit_test(wrong_kind_is_still_a_detection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
