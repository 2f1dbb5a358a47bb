/* Parts of a function that fit a number of tokens and still make sense: some statements, and what
 * they depend on. Each is a selection of rows, as subject.h has it. */
#ifndef LLM_SLICE_H
#define LLM_SLICE_H

#include "services/vulnd/llm/ask/subject.h"

enum { SLICE_MOST = 64 };

/* The slice for the first of `lines`, an array of uint32_t, with as many of the others as fit. NULL
 * if the first does not. */
GByteArray *slice_around(const subject *code, const GArray *lines, size_t tokens);

/* Slices that between them hold every row. NULL if a statement does not fit, or if SLICE_MOST would
 * not do. */
GPtrArray *slices_covering(const subject *code, size_t tokens);

#endif
