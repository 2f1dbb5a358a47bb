/* Dividing a data set so that nothing of one fix lands on both sides. A group is a commit; or,
 * where the data names none, an advisory; or else one sample, which may be a pair. */
#ifndef LLM_SPLIT_H
#define LLM_SPLIT_H

#include "services/vulnd/llm/known/sample.h"

/* Moves whole groups, in an order that the seed decides, out of `samples` until at least `count`
 * have gone, and returns them. */
GPtrArray *split_take(GPtrArray *samples, size_t count, uint64_t seed);

#endif
