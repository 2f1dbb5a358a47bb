/* The ways in which numbers, dates and times are spelt in a table's cells. */
#ifndef IO_CELL_H
#define IO_CELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads a finite number whose decimal mark is `mark`, '.' or ','. Thousands may be grouped with the
 * other mark, a space or an apostrophe. (1.5) and 1.5- are negative. */
bool cell_number(const char *text, char mark, double *value);

/* Reads true, on or yes as 1 and their opposites as 0, in either case. */
bool cell_switch(const char *text, double *value);

typedef enum { DATE_MONTH_FIRST, DATE_DAY_FIRST, DATE_YEAR_FIRST } date_order;

/* Reads a date, with or without a time of day and an offset, as milliseconds since 1970. `order`
 * settles 01/02/24. A date that starts with four digits needs no settling; one with dots or a named
 * month needs it only if the year comes first. */
bool cell_date(const char *text, date_order order, int64_t *time_ms);

/* The same, in the first order that fits. */
bool cell_is_date(const char *text, int64_t *time_ms);

/* The same for 20240201, 202402011330 and 20240201T133000Z, from 1970 to 2099. */
bool cell_compact_date(const char *text, int64_t *time_ms);

/* Reads a time of day, with or without an offset, as milliseconds since midnight UTC. */
bool cell_clock(const char *text, int64_t *time_ms);

/* Whether the text is a number, date or time in any of these spellings. */
bool cell_is_data(const char *text);

bool cell_has_digit(const char *text);

/* Whether the first `length` bytes are one of `words`, in either case. Spaces separate the words.
 */
bool cell_is_among(const char *text, size_t length, const char *words);

#endif
