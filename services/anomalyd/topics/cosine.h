/* The cosine between names, each taken as the set of its runs of three bytes, and an exact search
 * for the nearest. Only a name's first COSINE_LONGEST bytes count. */
#ifndef TOPICS_COSINE_H
#define TOPICS_COSINE_H

#include <glib.h>

enum { COSINE_LONGEST = 1024 };

double cosine_between(const char *one, const char *other);

typedef struct cosine_index cosine_index;

/* Borrows the names. */
cosine_index *cosine_index_new(const char *const *names, size_t count);
void cosine_index_free(cosine_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cosine_index, cosine_index_free)

typedef struct {
    const char *name; /* NULL if none has anything in common */
    double cosine;
} cosine_match;

/* The name `excluded`, which may be NULL, is passed over. */
cosine_match cosine_index_nearest(const cosine_index *index, const char *name,
                                  const char *excluded);

#endif
