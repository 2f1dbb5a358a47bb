/* A table of text, filled cell by cell, for a terminal or a report. Row 0 is its header. */
#ifndef REPORT_GRID_H
#define REPORT_GRID_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct grid grid;

/* `headers` separates the columns' names with '|': "kind|opened|score". */
grid *grid_new(const char *headers);
void grid_free(grid *cells);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(grid, grid_free)

/* Adds a column. Call it before the first grid_add. */
void grid_add_column(grid *cells, const char *name);

/* Fills the next cell, left to right and then down. */
void grid_add(grid *cells, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Fills cells with texts, up to a NULL. */
void grid_add_row(grid *cells, ...) G_GNUC_NULL_TERMINATED;

size_t grid_columns(const grid *cells);
size_t grid_rows(const grid *cells); /* the full ones, with the header */

/* Valid UTF-8 with no control characters. */
const char *grid_cell(const grid *cells, size_t row, size_t column);

/* Whether most cells below the header start with a number. Such a column is set flush right. */
bool grid_is_numeric(const grid *cells, size_t column);

void grid_print(const grid *cells, FILE *out);

/* For a CSV file. Text that a spreadsheet would run as a formula gets the apostrophe that keeps it
 * text. */
void grid_append_csv_cell(GString *row, const char *text);

#endif
