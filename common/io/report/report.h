/* Builds one HTML page that needs nothing else: no script, font or image is fetched. Every string
 * given here is shown as text, whatever bytes it holds, and nothing is kept after a call. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include <glib.h>

#include "common/io/report/grid.h"
#include "common/sdk/member/error.h"

typedef struct report report;

report *report_new(const char *title);
void report_free(report *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(report, report_free)

void report_heading(report *page, const char *text);
void report_paragraph(report *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
void report_table(report *page, const grid *cells);

typedef struct {
    const char *name; /* for the legend; or NULL */
    const double *x;  /* NULL for 1, 2, 3 and so on */
    const double *y;  /* NaN leaves a gap */
    size_t count;
} plot_line;

typedef struct {
    double from, to;   /* on the x axis; clipped to the lines */
    const char *label; /* shown on hover; or NULL */
} plot_span;

typedef enum {
    AXIS_LINEAR,
    AXIS_TIME,        /* milliseconds since 1970, labelled in UTC */
    AXIS_LOGARITHMIC, /* points at or below 0 are left out */
} axis_kind;

typedef struct {
    const char *title;
    const char *x_label; /* or NULL */
    axis_kind x_axis;
    const plot_line *lines;
    size_t line_count;
    const plot_span *spans; /* shaded */
    size_t span_count;
    bool compact; /* half the page's width, so that two stand side by side */
} line_plot;

/* A line of any length takes at most some 40 KB: each pixel column keeps its first, lowest, highest
 * and last point, so a one-sample spike stays visible. */
void report_line_plot(report *page, const line_plot *plot);

/* Horizontal bars, with one for each series beside each label. */
typedef struct {
    const char *title;
    const char *const *labels;
    size_t label_count;
    const char *const *series; /* names for the legend; NULL for one series */
    size_t series_count;
    const double *values; /* label_count × series; none negative; NaN leaves a bar out */
    const char *unit;     /* written after each value; or NULL */
} bar_chart;

void report_bar_chart(report *page, const bar_chart *chart);

/* `counts` is classes × classes: a row for each true class, a column for each predicted one. Cells
 * are shaded by their share of the row. */
void report_confusion(report *page, const char *title, const char *const *names, size_t classes,
                      const size_t *counts);

/* The finished page. Free it with g_free. */
char *report_html(const report *page);

/* Writes the page; an existing file is replaced whole or not at all. */
MUST_CHECK bool report_save(const report *page, const char *path, ferrule_error *error);

#endif
