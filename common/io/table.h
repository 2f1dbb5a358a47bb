/* Reads a table of UTF-8 text row by row, in the forms that people save: separated by commas,
 * semicolons, tabs, bars or spaces; with or without a header, title rows, a row of units, empty
 * rows and rows of totals. The layout is worked out from the first rows, and memory does not grow
 * with the rest. What could be read in two ways is an error that names the line. */
#ifndef IO_TABLE_H
#define IO_TABLE_H

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

#include "common/io/cell.h"
#include "common/sdk/member/error.h"

typedef struct table table;

/* "-" is standard input. */
MUST_CHECK table *table_open(const char *path, ferrule_error *error);

/* Takes over `stream`, even on failure. `name` stands for it in messages. */
MUST_CHECK table *table_open_stream(FILE *stream, const char *name, ferrule_error *error);
void table_close(table *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_close)

size_t table_width(const table *input);

/* Never empty, and unique. A column that the file does not name is "column3", counting from 1. */
const char *table_name(const table *input, size_t column);

/* The column of that name, in either case and however its accents are composed, or -1. */
int table_find(const table *input, const char *name);

typedef enum { TABLE_ROW, TABLE_END, TABLE_FAILED } table_step;

MUST_CHECK table_step table_next(table *input, ferrule_error *error);

/* A cell of the current row, without the spaces around it. It lasts until the next row. */
const char *table_text(const table *input, size_t column);

/* The line on which the current row starts, counting from 1. */
size_t table_line(const table *input);

/* Sensor tables */

bool table_has_time(const table *input);

/* The current row's time in milliseconds since 1970. A time with no offset is taken as UTC. */
MUST_CHECK bool table_time(const table *input, int64_t *time_ms, ferrule_error *error);

/* Whether table_time fails on the current row only because its date can be read in two ways. */
bool table_date_is_ambiguous(const table *input);

/* Settles such dates. Call it before the first row. */
void table_set_date_order(table *input, date_order order);

bool table_is_time(const table *input, size_t column);

/* Whether its name, such as "Tag" or "sensor_id", says that it tells whose reading a row is. */
bool table_holds_tags(const table *input, size_t column);

/* Whether the column holds readings: numbers or on/off words, but not times or row numbers. One
 * that has no digit in the first rows turns numeric at its first number. */
bool table_is_numeric(const table *input, size_t column);

/* A cell of the current row. One that is empty, or a word such as "n/a",
 * is NAN. */
MUST_CHECK bool table_number(const table *input, size_t column, double *value,
                             ferrule_error *error);

/* The same, where the scale does not matter: a unit that the whole column has, as in "20.4 bar", is
 * left out. */
MUST_CHECK bool table_reading(const table *input, size_t column, double *value,
                              ferrule_error *error);

#endif
