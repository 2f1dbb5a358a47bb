#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "common/io/cell.h"

static void numbers_are_read_in_each_spelling(void **state)
{
    const struct {
        const char *text;
        char mark;
        double value;
    } cases[] = {
        {"-12.5", '.', -12.5},         {"\u221212,5", ',', -12.5},
        {"1,234.5", '.', 1234.5},      {"1.234,5", ',', 1234.5},
        {"1\u00a0234,5", ',', 1234.5}, {"1'234'567", '.', 1234567},
        {"+1,25E+02", ',', 125.0},     {".5", '.', 0.5},
        {"(1,234.5)", '.', -1234.5},   {"12,5-", ',', -12.5},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        double value;
        assert_true(cell_number(cases[index].text, cases[index].mark, &value));
        assert_true(value == cases[index].value);
    }
}

static void short_numbers_round_as_strtod_does(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        char text[40];
        double value;
        g_snprintf(text, sizeof text, "%.*f", round % 14, g_rand_double_range(random, -1e4, 1e4));
        assert_true(cell_number(text, '.', &value));
        assert_true(value == g_ascii_strtod(text, NULL));
    }
}

static void near_numbers_are_refused(void **state)
{
    const char *cases[] = {"",      "-",     ".",   "1,23", "0,123", "12abc", "0x10",
                           "1e999", "1.2.3", "1-2", "()",   "--",    "-1-",   "(-1)"};
    double value;
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++)
        assert_false(cell_number(cases[index], '.', &value));
}

static void dates_are_read_in_each_spelling(void **state)
{
    const char *cases[] = {
        "2015-02-04 17:51:00",
        "'2015-02-04T17:51:00'",
        "2015-02-04T17:51:00.000400Z",
        "2015-02-04T19:21:00+01:30",
        "2015/2/4 17:51",
        "04.02.2015 17:51:00",
        "2/4/15 5:51 PM",
        "4-Feb-2015 17:51",
        "February 4, 2015 12:51 -0500",
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        int64_t time_ms;
        assert_true(cell_date(cases[index], DATE_MONTH_FIRST, &time_ms));
        assert_int_equal(time_ms, 1423072260000);
    }
}

static void impossible_dates_are_refused(void **state)
{
    const char *cases[] = {"2015-02-30", "2015-13-01", "2015-02-04 25:00", "10.1.2.3", "1 2 2015"};
    int64_t time_ms;
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++)
        assert_false(cell_date(cases[index], DATE_DAY_FIRST, &time_ms));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_in_each_spelling),
        cmocka_unit_test(short_numbers_round_as_strtod_does),
        cmocka_unit_test(near_numbers_are_refused),
        cmocka_unit_test(dates_are_read_in_each_spelling),
        cmocka_unit_test(impossible_dates_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
