/* Shared by the parts of the reader: table.c finds the rows, table_columns.c what the columns hold,
 * and table_time.c each row's time. */
#ifndef IO_TABLE_PRIVATE_H
#define IO_TABLE_PRIVATE_H

#include "common/io/cell.h"
#include "common/io/records.h"
#include "common/io/table.h"

typedef enum { HOLDS_UNKNOWN, HOLDS_TEXT, HOLDS_READINGS, HOLDS_TIMES } column_content;

typedef struct {
    char *name;
    bool named;
    column_content content;
    char decimal_mark;    /* '\0' while no cell has shown which */
    bool points_in_doubt; /* it has both 1.234 and 987, and nothing shows the decimal mark */
    char *unit;           /* that follows its numbers, as in "20.4 °C"; or NULL */
} table_column;

/* From the least convincing to the most. */
typedef enum {
    TIME_NONE,
    TIME_UNREADABLE, /* only its name says that it holds times */
    TIME_NUMBER,
    TIME_CLOCK,
    TIME_COMPACT,
    TIME_DATE,
} time_form;

typedef struct {
    time_form form;
    size_t column;
    bool has_clock_column; /* which gives a date its time of day */
    size_t clock_column;
    bool knows_order, was_told_order;
    date_order order;
    double unit_ms, origin_ms; /* of TIME_NUMBER */

    bool has_begun;
    int64_t row_ms;      /* of the latest row that had a time */
    const char *problem; /* with the current row's time, or NULL */
    size_t problem_column;
} table_clock;

struct table {
    char *path;
    records *source;
    GQueue ahead; /* records read to work out the layout, and not yet handed out */
    size_t ahead_bytes;
    record *header, *row;
    size_t width;
    table_column *columns;
    table_clock time;
};

/* These two decide from the records ahead: first which columns hold the time, then what the others
 * hold. */
void table_find_time(table *input);
void table_classify_columns(table *input);

bool table_is_time_name(const char *name);

/* Whether the dates seen so far, now with `row`, could still be either day or month first. */
bool table_date_order_open(table *input, const record *row);

/* Called for each new current row. */
void table_follow_time(table *input);
void table_follow_columns(table *input);

/* Quotes the current row's cell, then says `problem`. Always false. */
bool table_refuse_cell(const table *input, size_t column, const char *problem,
                       ferrule_error *error);

#endif
