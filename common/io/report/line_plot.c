#include <math.h>

#include "common/io/report/axis.h"
#include "common/io/report/markup.h"

enum { FULL_WIDTH = 960, COMPACT_WIDTH = 470, TOP = 8, BOTTOM = 188, LEFT = 64, RIGHT_MARGIN = 36 };
enum { MOST_MARKED_POINTS = 12 };

typedef struct {
    GString *html;
    axis x, y;
} canvas;

/* The points that fall in one pixel column, in pixels. */
typedef struct {
    bool used;
    bool after_gap;
    double first, lowest, highest, last;
} pixel_column;

static double x_of(const plot_line *line, size_t index)
{
    return line->x ? line->x[index] : (double)index + 1;
}

static bool is_drawable(const canvas *area, const plot_line *line, size_t index)
{
    return axis_admits(&area->x, x_of(line, index)) && axis_admits(&area->y, line->y[index]);
}

static void fit_axes(canvas *area, const line_plot *plot)
{
    for (size_t number = 0; number < plot->line_count; number++) {
        const plot_line *line = &plot->lines[number];
        for (size_t index = 0; index < line->count; index++) {
            if (axis_admits(&area->x, x_of(line, index)))
                axis_include(&area->x, x_of(line, index));
            if (is_drawable(area, line, index))
                axis_include(&area->y, line->y[index]);
        }
    }
    axis_settle(&area->x, plot->x_axis == AXIS_LOGARITHMIC ? 0.03 : 0);
    axis_settle(&area->y, 0.05);
}

static void draw_ticks(const canvas *area, unsigned across)
{
    axis_tick ticks[AXIS_MAX_TICKS];
    for (size_t index = 0, count = axis_ticks(&area->x, across, ticks); index < count; index++) {
        double x = axis_pixel(&area->x, ticks[index].value);
        g_string_append_printf(area->html,
                               "<path class=\"rule\" d=\"M%.0f %dV%d\"/>"
                               "<text x=\"%.0f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                               x, TOP, BOTTOM, x, BOTTOM + 16, ticks[index].label);
    }
    for (size_t index = 0, count = axis_ticks(&area->y, 7, ticks); index < count; index++) {
        double y = axis_pixel(&area->y, ticks[index].value);
        g_string_append_printf(area->html,
                               "<path class=\"rule\" d=\"M%d %.0fH%.0f\"/>"
                               "<text x=\"%d\" y=\"%.0f\" text-anchor=\"end\">%s</text>\n",
                               LEFT, y, area->x.end, LEFT - 6, y + 4, ticks[index].label);
    }
}

static void draw_span(const canvas *area, const plot_span *span)
{
    double from = axis_pixel(&area->x, span->from), to = axis_pixel(&area->x, span->to);
    g_string_append_printf(area->html,
                           "<rect class=\"span\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\">",
                           fmin(from, to) - 1.5, TOP, fabs(to - from) + 3, BOTTOM - TOP);
    markup_text(area->html, "<title>", span->label, "</title>");
    g_string_append(area->html, "</rect>\n");
}

static void gather(const canvas *area, const plot_line *line, pixel_column *columns)
{
    bool after_gap = true;
    for (size_t index = 0; index < line->count; index++) {
        if (!is_drawable(area, line, index)) {
            after_gap = true;
            continue;
        }
        double y = axis_pixel(&area->y, line->y[index]);
        pixel_column *column = &columns[lround(axis_pixel(&area->x, x_of(line, index)))];
        if (!column->used)
            *column = (pixel_column){true, after_gap, y, y, y, y};
        column->lowest = fmin(column->lowest, y);
        column->highest = fmax(column->highest, y);
        column->last = y;
        after_gap = false;
    }
}

static void draw_line(const canvas *area, const plot_line *line, size_t colour)
{
    g_autofree pixel_column *columns = g_new0(pixel_column, FULL_WIDTH);
    g_autoptr(GString) marks = g_string_new(NULL);
    gather(area, line, columns);
    g_string_append_printf(area->html, "<g class=\"c%zu\"><path class=\"line\" d=\"", colour);
    bool started = false;
    for (int x = 0; x < FULL_WIDTH; x++) {
        const pixel_column *column = &columns[x];
        if (!column->used)
            continue;
        if (column->after_gap || !started) /* "h0" shows a lone point as a dot */
            g_string_append_printf(area->html, "M%d %.1fh0", x, column->first);
        else
            g_string_append_printf(area->html, "L%d %.1f", x, column->first);
        if (column->lowest < column->highest)
            g_string_append_printf(area->html, "V%.1fV%.1fV%.1f", column->lowest, column->highest,
                                   column->last);
        if (line->count <= MOST_MARKED_POINTS)
            g_string_append_printf(marks, "<circle cx=\"%d\" cy=\"%.1f\" r=\"2.5\"/>", x,
                                   column->last);
        started = true;
    }
    g_string_append_printf(area->html, "\"/>%s</g>\n", marks->str);
}

void report_line_plot(report *page, const line_plot *plot)
{
    int width = plot->compact ? COMPACT_WIDTH : FULL_WIDTH;
    canvas area = {page->html, axis_new(plot->x_axis, LEFT, width - RIGHT_MARGIN),
                   axis_new(AXIS_LINEAR, BOTTOM, TOP)};
    fit_axes(&area, plot);

    markup_figure(page->html, plot->title, plot->compact);
    for (size_t index = 0; index < plot->line_count; index++)
        markup_legend(page->html, index, plot->lines[index].name);
    g_string_append_printf(page->html, "<svg role=\"img\" viewBox=\"0 0 %d %d\">\n", width,
                           BOTTOM + (plot->x_label ? 40 : 24));
    draw_ticks(&area, plot->compact ? 4 : 9);
    for (size_t index = 0; index < plot->span_count; index++)
        draw_span(&area, &plot->spans[index]);
    for (size_t index = 0; index < plot->line_count; index++)
        draw_line(&area, &plot->lines[index], index % MARKUP_COLOURS);
    g_autofree char *label_start =
        g_strdup_printf("<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">",
                        (LEFT + width - RIGHT_MARGIN) / 2, BOTTOM + 34);
    markup_text(page->html, label_start, plot->x_label, "</text>");
    g_string_append(page->html, "</svg></figure>\n");
}
