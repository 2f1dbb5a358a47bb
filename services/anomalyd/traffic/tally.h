/* Counts by name, in bounded memory. It starts as zeros. */
#ifndef TRAFFIC_TALLY_H
#define TRAFFIC_TALLY_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { TALLY_MAX_NAMES = 1024 };

typedef struct {
    uint64_t count;
    char name[];
} tally_entry;

typedef struct {
    GHashTable *entries;
    bool overflowed; /* there were more names than it holds */
} tally;

/* A NULL name is ignored. */
void tally_add(tally *counts, const char *name, uint64_t count);
void tally_clear(tally *counts);

/* Borrowed entries, the most frequent first, down to a tenth of its count. */
GPtrArray *tally_leaders(const tally *counts);

#endif
