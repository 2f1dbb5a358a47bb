#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "services/anomalyd/lab/windows.h"
#include "tests/unit/lab_rig.h"

enum { COUNT = 500, EACH = 10 };

static window_set *make_set(const double *readings, const cell_list *cells, bool varied)
{
    return window_set_new(&(window_recipe){{readings, COUNT},
                                           signal_scale_measure(readings, COUNT),
                                           cells,
                                           EACH * cells->count,
                                           varied,
                                           1});
}

static void set_is_balanced_over_classes_and_cells(void **state)
{
    g_autofree double *readings = rig_signal(COUNT, 1);
    cell_list cells = cells_whole_grid();
    assert_int_equal(cells.count, 22);
    g_autoptr(window_set) set = make_set(readings, &cells, false);
    size_t by_cell[GRID_MAX_CELLS] = {0}, by_class[KIND_CLASSES] = {0};
    for (size_t index = 0; index < set->count; index++) {
        by_cell[set->cells[index]]++;
        by_class[window_set_label(set, &cells, index, KIND_CLASSES)]++;
        assert_int_equal(window_set_label(set, &cells, index, BINARY_CLASSES), index % 2);
    }
    for (size_t cell = 0; cell < cells.count; cell++)
        assert_int_equal(by_cell[cell], 2 * EACH);
    assert_int_equal(by_class[0], set->count / 2);
    assert_int_equal(by_class[1 + FAULT_STUCK], 2 * EACH);
    assert_int_equal(by_class[1 + FAULT_SPIKE], 4 * EACH);
}

static void twins_differ_in_the_window_alone(void **state)
{
    g_autofree double *readings = rig_signal(COUNT, 1);
    cell_list cells = cells_whole_grid();
    g_autoptr(window_set) set = make_set(readings, &cells, true);
    for (const float *clean = set->spans; clean < set->spans + set->count * LAB_SPAN;
         clean += 2 * LAB_SPAN) {
        assert_memory_equal(clean, clean + LAB_SPAN, LAB_CONTEXT * sizeof *clean);
        assert_memory_not_equal(clean, clean + LAB_SPAN, LAB_SPAN * sizeof *clean);
    }
}

static void plain_windows_are_the_readings_and_skip_gaps(void **state)
{
    double readings[COUNT];
    for (size_t index = 0; index < COUNT; index++)
        readings[index] = index == 50 || index == 300 ? NAN : (double)index;
    assert_int_equal(stretch_windows((stretch){readings, COUNT}), 249 - 79 + 199 - 79);
    cell_list cells = cells_whole_grid();
    g_autoptr(window_set) set = make_set(readings, &cells, false);
    for (size_t pair = 0; pair < set->count / 2; pair++)
        for (size_t index = 0; index < LAB_SPAN; index++)
            assert_true(set->spans[2 * pair * LAB_SPAN + index] ==
                        set->spans[2 * pair * LAB_SPAN] + index);
    assert_true(set->spans[0] == 51);
    assert_true(set->spans[(set->count - 1) * LAB_SPAN - 1] > COUNT - 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(set_is_balanced_over_classes_and_cells),
        cmocka_unit_test(twins_differ_in_the_window_alone),
        cmocka_unit_test(plain_windows_are_the_readings_and_skip_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
