/* Shared by table.c, which finds the rows, and table_columns.c, which finds what they hold. */
#ifndef IO_TABLE_PRIVATE_H
#define IO_TABLE_PRIVATE_H

#include "common/io/records.h"
#include "common/io/table.h"

typedef struct {
    char *name;
    bool named;
    bool numeric;
    char decimal_mark; /* '\0' while no cell has shown which */
} table_column;

typedef enum { TIME_NONE, TIME_DATE, TIME_DATE_AND_CLOCK, TIME_CLOCK, TIME_NUMBER } time_form;
typedef enum { ORDER_UNKNOWN, ORDER_DAY_FIRST, ORDER_MONTH_FIRST } date_order;

struct table {
    char *path;
    records *source;
    GQueue ahead; /* records read to work out the layout, and not yet handed out */
    size_t ahead_bytes;
    record *header, *row;
    size_t width;
    table_column *columns;

    time_form time;
    size_t time_column;
    date_order order;
    double time_unit_ms, time_origin_ms; /* of TIME_NUMBER */
};

/* Decides from the records ahead which columns hold the time and which hold readings. */
void table_classify_columns(table *input);

/* Whether the dates seen so far, now with `row`, could still be either day or month first. */
bool table_date_order_open(table *input, const record *row);

#endif
