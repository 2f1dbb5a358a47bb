/* A function as it was written: with its macros unexpanded and every #if branch in place. That is
 * the form in which data sets and patches hold code. */
#ifndef LLM_WRITTEN_H
#define LLM_WRITTEN_H

#include "services/vulnd/code/unit.h"

/* The tokens of the unit's function at `index`, given `source`, the tokens of the whole file. */
GArray *written_tokens(const code_unit *unit, size_t index, const GArray *source);

#endif
