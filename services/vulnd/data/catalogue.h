/* The CWE catalogue in memory, and the ways up its hierarchy. */
#ifndef DATA_CATALOGUE_H
#define DATA_CATALOGUE_H

#include "services/vulnd/data/feed.h"

enum { CATALOGUE_MAX_ID = 9999, CATALOGUE_MAX_LINEAGE = 32 };

typedef struct catalogue catalogue;

catalogue *catalogue_new(void);
void catalogue_free(catalogue *weaknesses);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(catalogue, catalogue_free)

/* Fills the catalogue, through feed_read or store_replay. */
feed_sink catalogue_sink(catalogue *weaknesses);

size_t catalogue_size(const catalogue *weaknesses);

/* NULL if there is no such entry. */
const cwe_entry *catalogue_get(const catalogue *weaknesses, unsigned id);

/* The entry with this name, with or without the short name in its brackets; or 0. */
unsigned catalogue_named(const catalogue *weaknesses, const char *name);

/* Writes `id` and then its ancestors, the nearest first. Returns how many. */
size_t catalogue_lineage(const catalogue *weaknesses, unsigned id,
                         unsigned lineage[CATALOGUE_MAX_LINEAGE]);

/* The nearest of those that is in view 1003; or 0. */
unsigned catalogue_simplify(const catalogue *weaknesses, unsigned id);

#endif
