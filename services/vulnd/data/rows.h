/* A table in memory whose columns are found by name, however the name is spelt. */
#ifndef DATA_ROWS_H
#define DATA_ROWS_H

#include "common/io/table.h"

typedef struct rows rows;

/* `content` is borrowed, and may be overwritten. */
MUST_CHECK rows *rows_open(GString *content, const char *name, ferrule_error *error);
void rows_close(rows *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rows, rows_close)

/* `names` are choices, best first, in lower case without spaces or marks: "cweid|cwe|cwe*".
 * Returns -1 if no column has any of them. */
int rows_find(const rows *input, const char *names);

MUST_CHECK table_step rows_next(rows *input, ferrule_error *error);

/* A cell of the current row; "" for column -1. */
const char *rows_text(const rows *input, int column);

/* The line on which the current row starts. */
size_t rows_line(const rows *input);

#endif
