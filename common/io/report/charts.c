/* Bar charts and confusion heat maps. */
#include <math.h>

#include "common/io/report/markup.h"

enum { WIDTH = 960, LABELS = 220, LONGEST_BAR = 660, BAR = 14, GAP = 8, LABEL_CHARACTERS = 32 };

static double largest_value(const double *values, size_t count)
{
    double largest = 0;
    for (size_t index = 0; index < count; index++)
        if (isfinite(values[index]))
            largest = fmax(largest, values[index]);
    return largest > 0 ? largest : 1;
}

static void draw_bar(GString *html, size_t top, double length, size_t colour, double value,
                     const char *unit)
{
    g_string_append_printf(html,
                           "<rect class=\"bar c%zu\" x=\"%d\" y=\"%zu\" width=\"%.1f\" "
                           "height=\"%d\"/><text x=\"%.1f\" y=\"%zu\">%.*f",
                           colour, LABELS, top, length, BAR - 2, LABELS + length + 5, top + BAR - 3,
                           value < 1 ? 2 : 1, value);
    markup_text(html, "", unit, "");
    g_string_append(html, "</text>\n");
}

/* One that would run off the page is cut, and shown whole on hover. */
static void draw_label(GString *html, size_t middle, const char *label)
{
    g_autofree char *shown = g_utf8_make_valid(label, -1);
    bool is_long = g_utf8_strlen(shown, -1) > LABEL_CHARACTERS;
    if (is_long)
        *g_utf8_offset_to_pointer(shown, LABEL_CHARACTERS - 1) = '\0';
    g_string_append_printf(html, "<text x=\"%d\" y=\"%zu\" text-anchor=\"end\">", LABELS - 8,
                           middle + 3);
    markup_text(html, "<title>", is_long ? label : NULL, "</title>");
    markup_text(html, "", shown, is_long ? "&#8230;</text>\n" : "</text>\n");
}

void report_bar_chart(report *page, const bar_chart *chart)
{
    size_t series_count = chart->series ? chart->series_count : 1;
    size_t group_height = series_count * BAR + GAP;
    double largest = largest_value(chart->values, chart->label_count * series_count);
    markup_figure(page->html, chart->title, false);
    for (size_t series = 0; chart->series && series < series_count; series++)
        markup_legend(page->html, series, chart->series[series]);
    g_string_append_printf(page->html, "<svg role=\"img\" viewBox=\"0 0 %d %zu\">\n", WIDTH,
                           chart->label_count * group_height + GAP);
    for (size_t label = 0; label < chart->label_count; label++) {
        size_t top = GAP + label * group_height;
        draw_label(page->html, top + series_count * BAR / 2, chart->labels[label]);
        for (size_t series = 0; series < series_count; series++) {
            double value = chart->values[label * series_count + series];
            if (isfinite(value) && value >= 0)
                draw_bar(page->html, top + series * BAR, value / largest * LONGEST_BAR,
                         series % MARKUP_COLOURS, value, chart->unit);
        }
    }
    g_string_append(page->html, "</svg></figure>\n");
}

static void draw_heat_row(GString *html, const size_t *counts, size_t classes)
{
    size_t total = 0;
    for (size_t column = 0; column < classes; column++)
        total += counts[column];
    for (size_t column = 0; column < classes; column++) {
        double share = (double)counts[column] / (double)MAX(total, 1);
        double shade = sqrt(share); /* so that rare confusions still show */
        g_string_append_printf(html,
                               "<td style=\"background:rgba(0,114,178,%.2f)%s\" title=\"%.1f%%\">"
                               "%zu</td>",
                               shade, shade > 0.7 ? ";color:#fff" : "", 100 * share,
                               counts[column]);
    }
}

void report_confusion(report *page, const char *title, const char *const *names, size_t classes,
                      const size_t *counts)
{
    markup_figure(page->html, title, true);
    g_string_append(page->html, "<table class=\"heat\"><tr><th>true \\ said</th>");
    for (size_t column = 0; column < classes; column++)
        markup_text(page->html, "<th>", names[column], "</th>");
    for (size_t row = 0; row < classes; row++) {
        markup_text(page->html, "</tr>\n<tr><th>", names[row], "</th>");
        draw_heat_row(page->html, counts + row * classes, classes);
    }
    g_string_append(page->html, "</tr></table></figure>\n");
}
