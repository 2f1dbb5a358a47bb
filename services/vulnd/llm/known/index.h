/* The pool of known functions: normalised, embedded, and kept in one file. */
#ifndef LLM_INDEX_H
#define LLM_INDEX_H

#include "common/io/report/progress.h"
#include "services/vulnd/llm/known/embedding.h"
#include "services/vulnd/llm/known/sample.h"

typedef struct {
    GPtrArray *samples;
    GPtrArray *vectors; /* an array of float for each sample */
    char *embedder_name;
} known_index;

known_index *known_index_new(const char *embedder_name);
void known_index_free(known_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(known_index, known_index_free)

/* Moves the samples into the index, but for those that it has. After a failure it is only fit to be
 * freed. `bar` may be NULL. */
MUST_CHECK bool known_index_add(known_index *index, GPtrArray *samples, const embedder *source,
                                progress *bar, ferrule_error *error);

/* Removes what would give away the answer for any of `tested`: samples of the same commit or
 * advisory, or with the same code before or after the fix. Returns how many. */
size_t known_index_exclude(known_index *index, const GPtrArray *tested);

/* Fails unless the index's vectors came from `source`. */
MUST_CHECK bool known_index_check(const known_index *index, const embedder *source,
                                  ferrule_error *error);

GByteArray *known_index_encode(const known_index *index);
MUST_CHECK known_index *known_index_decode(bytes content, const char *origin, ferrule_error *error);
MUST_CHECK known_index *known_index_load(const char *path, ferrule_error *error);
MUST_CHECK bool known_index_save(const known_index *index, const char *path, ferrule_error *error);

/* Whether the file starts as an index of any version does. */
bool known_index_is_at(const char *path);

#endif
