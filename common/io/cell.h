/* The ways in which numbers, dates and times are spelt in a table's cells. */
#ifndef IO_CELL_H
#define IO_CELL_H

#include <stdbool.h>
#include <stdint.h>

/* Reads a finite number whose decimal mark is `mark`, '.' or ','. Thousands may be grouped with the
 * other mark, a space or an apostrophe. */
bool cell_number(const char *text, char mark, double *value);

/* Reads true, on or yes as 1 and their opposites as 0, in either case. */
bool cell_switch(const char *text, double *value);

/* Reads a date, with or without a time of day and an offset, as milliseconds since 1970.
 * `day_first` settles 01/02/2024; a date with dots or a named month needs no settling. */
bool cell_date(const char *text, bool day_first, int64_t *time_ms);

/* Reads a time of day, with or without an offset, as milliseconds since midnight UTC. */
bool cell_clock(const char *text, int64_t *time_ms);

/* Whether the text is a number, date or time in any of these spellings. */
bool cell_is_data(const char *text);

#endif
