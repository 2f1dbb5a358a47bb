/* Finds copies of known vulnerable functions that lack the fix, though they may have been laid out
 * anew, renamed or edited. It needs no model. */
#ifndef LLM_COPIES_H
#define LLM_COPIES_H

#include "services/vulnd/llm/known/sample.h"

typedef struct copy_finder copy_finder;

/* Borrows the samples, and uses those that are pairs. */
copy_finder *copy_finder_new(const GPtrArray *samples);
void copy_finder_free(copy_finder *finder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(copy_finder, copy_finder_free)

typedef struct {
    const sample *pair;
    double likeness; /* to the vulnerable version, from 0 to 1 */
    bool renamed;
    uint32_t line; /* where the fix starts */
} copy_match;

/* An array of copy_match, at most one for each advisory, given one function's code_token. */
GArray *copy_finder_match(const copy_finder *finder, const GArray *tokens);

#endif
