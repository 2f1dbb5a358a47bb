/* Normalised code: no comments or blank lines, single spaces, and indentation by braces. */
#ifndef LLM_LISTING_H
#define LLM_LISTING_H

#include "services/vulnd/code/token.h"

typedef struct {
    uint32_t line;
    uint32_t depth; /* of braces around it */
    char *text;     /* not indented */
} listing_row;

/* An array of listing_row, from an array of code_token. */
GArray *listing_new(const GArray *tokens);

static inline const listing_row *listing_at(const GArray *rows, size_t index)
{
    return &g_array_index(rows, listing_row, index);
}

/* Adds the row, indented, and a newline. */
void listing_append(GString *out, const listing_row *row);

char *listing_text(const GArray *rows);
char *listing_normalise(const char *code);

/* The tokens of a text, which they borrow. */
GArray *listing_tokenise(const char *code);

/* The lines that only `before` has, marked "-", and then those that only `after` has, marked "+".
 */
char *listing_changes(const char *before, const char *after);

/* A hash that is the same on every machine, so it may be stored. */
uint32_t listing_hash(const char *text, size_t length);

#endif
