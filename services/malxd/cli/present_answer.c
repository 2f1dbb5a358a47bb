/* Explanations, with ranges drawn as in the ASSIST report: a grey bar for the range, a green dot
 * for the file, and a red one for the witness. */
#include "services/malxd/cli/present.h"

#include <math.h>

#include "common/io/report/markup.h"

enum { WIDTH = 960, LABELS = 280, TRACK = 400, ROW = 20, MOST_DRAWN = 200 };
enum { GREEN = 2, RED = 4, GREY = 7 };

static char *range_text(const json_t *range)
{
    double least = number_in(range, "least"), most = number_in(range, "most");
    if (isnan(least))
        return isnan(most) ? g_strdup("any") : g_strdup_printf("at most %s", VALUE_TEXT(most));
    if (isnan(most))
        return g_strdup_printf("at least %s", VALUE_TEXT(least));
    if (least == most)
        return g_strdup_printf("exactly %s", VALUE_TEXT(least));
    return g_strdup_printf("from %s to %s", VALUE_TEXT(least), VALUE_TEXT(most));
}

/* Every interval is as wide as any other, so that a feature's busy stretches can be seen. */
static void draw_range(GString *html, const json_t *range, size_t middle)
{
    static const struct {
        const char *key;
        int colour, radius;
    } dots[] = {{"value", GREEN, 6}, {"witness", RED, 4}};
    const json_t *coded = json_object_get(range, "coded");
    double unit = TRACK / number_in(coded, "intervals"), least = number_in(coded, "least");
    g_string_append_printf(html, "<text x=\"%d\" y=\"%zu\" text-anchor=\"end\"", LABELS - 10,
                           middle + 4);
    markup_text(html, ">", text_in(range, "feature"), "</text>");
    g_string_append_printf(html,
                           "<line class=\"rule\" x1=\"%d\" x2=\"%d\" y1=\"%zu\" y2=\"%zu\"/>"
                           "<rect class=\"bar c%d\" opacity=\".6\" x=\"%.1f\" y=\"%zu\" "
                           "width=\"%.1f\" height=\"12\"/>",
                           LABELS, LABELS + TRACK, middle, middle, GREY, LABELS + least * unit,
                           middle - 6, (number_in(coded, "most") - least + 1) * unit);
    for (size_t index = 0; index < G_N_ELEMENTS(dots); index++)
        if (json_object_get(coded, dots[index].key))
            g_string_append_printf(html, "<circle class=\"c%d\" cx=\"%.1f\" cy=\"%zu\" r=\"%d\"/>",
                                   dots[index].colour,
                                   LABELS + (number_in(coded, dots[index].key) + 0.5) * unit,
                                   middle, dots[index].radius);
    g_autofree char *text = range_text(range);
    g_string_append_printf(html, "<text x=\"%d\" y=\"%zu\"", LABELS + TRACK + 10, middle + 4);
    markup_text(html, ">", text, "</text>\n");
}

static void draw_ranges(report *page, const char *title, const json_t *ranges)
{
    size_t count = MIN(json_array_size(ranges), MOST_DRAWN);
    const json_t *first = json_array_get(ranges, 0);
    markup_figure(page->html, title, false);
    markup_legend(page->html, GREY, "range, among the model's intervals");
    if (json_object_get(first, "value"))
        markup_legend(page->html, GREEN, "this file");
    if (json_object_get(first, "witness"))
        markup_legend(page->html, RED, "witness");
    g_string_append_printf(page->html, "<svg role=\"img\" viewBox=\"0 0 %d %zu\">\n", WIDTH,
                           (count + 1) * ROW);
    for (size_t index = 0; index < count; index++)
        draw_range(page->html, json_array_get(ranges, index), (index + 1) * ROW);
    g_string_append(page->html, "</svg></figure>\n");
    if (count < json_array_size(ranges))
        report_paragraph(page, "Only the first %zu of %zu are drawn.", count,
                         json_array_size(ranges));
}

static void present_ranges(report *page, const char *title, const json_t *ranges)
{
    static const char *const keys[] = {"value", "witness"};
    const json_t *first = json_array_get(ranges, 0);
    if (!first)
        return;
    if (page)
        draw_ranges(page, title, ranges);
    g_autoptr(grid) cells = grid_new("feature");
    for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
        if (json_object_get(first, keys[key]))
            grid_add_column(cells, keys[key]);
    grid_add_column(cells, "range");
    grid_add_column(cells, "meaning");
    for (size_t index = 0; index < json_array_size(ranges); index++) {
        const json_t *range = json_array_get(ranges, index);
        g_autofree char *text = range_text(range);
        grid_add(cells, "%s", text_in(range, "feature"));
        for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
            if (json_object_get(first, keys[key]))
                grid_add(cells, "%s", VALUE_TEXT(number_in(range, keys[key])));
        grid_add_row(cells, text, text_in(range, "words"), NULL);
    }
    present_table(page, cells);
}

static void present_region(report *page, const json_t *region, size_t number)
{
    const json_t *guaranteed = json_object_get(region, "guaranteed");
    g_autofree char *title = g_strdup_printf("Region %zu", number);
    if (page)
        report_heading(page, title);
    else
        printf("\n%s\n", title);
    present_paragraph(
        page, "%s A typical file here scores %.4f, and XGBoost gives the witness %.4f.",
        json_is_true(guaranteed)    ? "Every file here meets the target."
        : json_is_false(guaranteed) ? "Some files here miss the target."
                                    : "Whether every file here meets the target is unknown.",
        number_in(region, "typical_score"),
        number_in(json_object_get(region, "witness"), "xgboost_score"));
    present_ranges(page, "Its ranges", json_object_get(region, "ranges"));
}

void present_answer(report *page, const json_t *reply)
{
    if (page && *text_in(reply, "path"))
        report_heading(page, text_in(reply, "path"));
    present_paragraph(page, "%s", text_in(reply, "summary"));
    const json_t *changes = json_object_get(reply, "changes");
    if (json_array_size(changes))
        present_paragraph(page, "XGBoost scores the changed features %.4f.",
                          number_in(json_object_get(reply, "witness"), "xgboost_score"));
    present_ranges(page, "Changes", changes);
    present_ranges(page, "Ranges that guarantee the result", json_object_get(reply, "ranges"));
    if (page && json_array_size(json_object_get(reply, "widened")))
        draw_ranges(page, "The widened ranges", json_object_get(reply, "widened"));
    const json_t *regions = json_object_get(reply, "regions");
    for (size_t index = 0; index < json_array_size(regions); index++)
        present_region(page, json_array_get(regions, index), index + 1);
    if (page)
        report_paragraph(page, "%.0f features were free. Solver: %s. Model: %s.",
                         number_in(reply, "free_features"), text_in(reply, "solver"),
                         text_in(reply, "model"));
}
