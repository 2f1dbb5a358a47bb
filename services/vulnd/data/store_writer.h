/* Turns entries into the rows of a store. Failures are left in the database. */
#ifndef DATA_STORE_WRITER_H
#define DATA_STORE_WRITER_H

#include "services/vulnd/data/store_private.h"

typedef struct store_writer store_writer;

/* `base`, which is borrowed, is a store or is empty. */
store_writer *store_writer_new(database *base);
void store_writer_free(store_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store_writer, store_writer_free)

feed_sink store_writer_sink(store_writer *writer);

/* How many entries and bundles the sink has been able to use. */
size_t store_writer_taken(const store_writer *writer);

/* Notes that a source is current today. */
void store_writer_confirm(store_writer *writer, const char *source);

/* Works out the tables that follow from the others, and commits. */
void store_writer_finish(store_writer *writer);

#endif
