/* Splits a stream into records of cells with libcsv, keeping line numbers. */
#ifndef IO_RECORDS_H
#define IO_RECORDS_H

#include <glib.h>
#include <stdio.h>

#include "common/sdk/member/error.h"

enum { RECORD_MAX_BYTES = 1 << 20, RECORD_MAX_CELLS = 4096 };

/* Empty cells at the end are dropped, and so is a record with nothing else. */
typedef struct {
    size_t line;
    size_t count;
    size_t size; /* of the whole allocation */
    char *cells[];
} record;

static inline const char *record_cell(const record *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}

typedef struct records records;

/* Finds the separator from the start of `stream`, which it takes over. `name` is borrowed. */
records *records_new(FILE *stream, const char *name);
void records_free(records *source);

/* Sets `row` to the next record, to be freed with g_free, or to NULL at the end. */
MUST_CHECK bool records_next(records *source, record **row, ferrule_error *error);

#endif
