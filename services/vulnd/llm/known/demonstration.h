/* Chooses the known functions to show a model beside the one in question. */
#ifndef LLM_DEMONSTRATION_H
#define LLM_DEMONSTRATION_H

#include "services/vulnd/llm/known/index.h"
#include "services/vulnd/llm/known/similarity.h"

typedef struct {
    const GArray *vector; /* of the index's size */
    const code_traits *traits;
    unsigned cwe; /* only samples of this class count, if the index has any; or 0 */
    size_t count;
} demonstration_query;

/* The nearest by embedding, ranked again by similarity_mixed, best first. The array borrows its
 * samples from the index. */
GPtrArray *demonstrations_choose(const known_index *index, const demonstration_query *query);

#endif
