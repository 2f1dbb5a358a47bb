#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/io/report/report.h"

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

static char *page_of(line_plot plot, plot_line line)
{
    g_autoptr(report) page = report_new("plot");
    plot.lines = &line;
    plot.line_count = 1;
    report_line_plot(page, &plot);
    return report_html(page);
}

static void every_string_stays_text(void **state)
{
    const char *text = "<i x=\"&\">\033\xff";
    g_autoptr(report) page = report_new(text);
    g_autoptr(grid) cells = grid_new(text);
    grid_add(cells, "%s", text);
    report_heading(page, text);
    report_paragraph(page, "%s", text);
    report_table(page, cells);
    report_line_plot(page, &(line_plot){text, text, AXIS_LINEAR,
                                        &(plot_line){text, NULL, (double[]){1, 2}, 2}, 1,
                                        &(plot_span){1, 2, text}, 1});
    report_bar_chart(page, &(bar_chart){text, &text, 1, &text, 1, (double[]){3}, text});
    report_confusion(page, text, &text, 1, (size_t[]){0});

    g_autofree char *html = report_html(page);
    assert_true(g_utf8_validate(html, -1, NULL));
    assert_null(strstr(html, "<i "));
    assert_null(strchr(html, '\033'));
    assert_int_equal(occurrences(html, "&lt;i x=&quot;&amp;&quot;&gt;"), 17);
}

static void long_line_is_small_and_keeps_its_spike(void **state)
{
    enum { COUNT = 300000 };
    g_autofree double *values = g_new(double, COUNT);
    for (size_t index = 0; index < COUNT; index++)
        values[index] = (double)(index % 7);
    values[123457] = 1000;
    g_autofree char *html = page_of((line_plot){0}, (plot_line){.y = values, .count = COUNT});
    assert_in_range(strlen(html), 10000, 45000);
    assert_int_equal(occurrences(html, "V16.2V"), 1); /* the top of the plot, less its margin */
}

static void gaps_break_the_line(void **state)
{
    g_autofree char *html =
        page_of((line_plot){0}, (plot_line){.y = (double[]){1, 2, NAN, 3, NAN, 1, 2}, .count = 7});
    assert_int_equal(occurrences(html, "h0"), 3);
}

static void time_axis_is_labelled_with_dates(void **state)
{
    const double day = 864e5, times[] = {19000 * day, 19007 * day};
    g_autofree char *html = page_of((line_plot){.x_axis = AXIS_TIME},
                                    (plot_line){.x = times, .y = (double[]){0, 1}, .count = 2});
    assert_non_null(strstr(html, ">2022-01-08<"));
    assert_non_null(strstr(html, ">2022-01-15<"));
}

static void odd_ranges_give_finite_coordinates(void **state)
{
    const double pairs[][2] = {
        {5, 5},          {NAN, NAN},     {-DBL_MAX, DBL_MAX}, {0, DBL_TRUE_MIN},
        {-9e299, 9e299}, {1e-300, 1e14}, {1e14, 1e14 + 0.02}};
    for (axis_kind kind = AXIS_LINEAR; kind <= AXIS_LOGARITHMIC; kind++) {
        for (size_t index = 0; index < G_N_ELEMENTS(pairs); index++) {
            g_autofree char *html = page_of(
                (line_plot){.x_axis = kind, .spans = &(plot_span){NAN, INFINITY}, .span_count = 1},
                (plot_line){.x = pairs[index], .y = pairs[index], .count = 2});
            assert_null(strstr(html, "nan"));
            assert_null(strstr(html, "inf"));
        }
    }
}

static void grid_aligns_words_left_and_numbers_right(void **state)
{
    g_autoptr(grid) cells = grid_new("name|count");
    grid_add(cells, "Größe\n");
    grid_add(cells, "%d", 7);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    grid_print(cells, out);
    fclose(out);
    assert_string_equal(text, "name         count\nGröße\\u000a      7\n");
    free(text);
}

static void unwritable_path_is_named(void **state)
{
    ferrule_error error;
    g_autoptr(report) page = report_new("title");
    assert_false(report_save(page, SOURCE_DIR "/LICENSE/report.html", &error));
    assert_non_null(strstr(error.message, "LICENSE/report.html"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_string_stays_text),
        cmocka_unit_test(long_line_is_small_and_keeps_its_spike),
        cmocka_unit_test(gaps_break_the_line),
        cmocka_unit_test(time_axis_is_labelled_with_dates),
        cmocka_unit_test(odd_ranges_give_finite_coordinates),
        cmocka_unit_test(grid_aligns_words_left_and_numbers_right),
        cmocka_unit_test(unwritable_path_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
