/* How alike two functions are in their words and in their shape, each from 0 to 1. */
#ifndef LLM_SIMILARITY_H
#define LLM_SIMILARITY_H

#include "services/vulnd/code/unit.h"

typedef struct {
    GArray *words;     /* the hashes of its tokens, sorted, each once */
    GByteArray *shape; /* its syntax tree as a sequence, by SimSBT */
} code_traits;

/* `function` is NULL for code that did not parse, which then has no shape. */
code_traits traits_of(const char *code, const code_function *function);
void traits_clear(code_traits *traits);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(code_traits, traits_clear)

/* The Jaccard index of the words. */
double similarity_lexical(const code_traits *a, const code_traits *b);

/* 1 - edit distance / sum of the lengths. */
double similarity_syntactic(const code_traits *a, const code_traits *b);

/* 0.7 of the first and 0.3 of the second. */
double similarity_mixed(const code_traits *a, const code_traits *b);

/* The longest function of a unit that was parsed from one function's text; or NULL. */
const code_function *sole_function(const code_unit *unit);

/* Sorts an array of uint32_t. */
void hashes_sort(GArray *hashes);

#endif
