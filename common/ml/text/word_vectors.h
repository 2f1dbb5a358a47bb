/* A vector for each word of a vocabulary, and the files of Word2Vec that hold them. */
#ifndef TEXT_WORD_VECTORS_H
#define TEXT_WORD_VECTORS_H

#include <glib.h>

#include "common/sdk/member/error.h"

enum { WORD_VECTORS_MAX_WIDTH = 4096 };

typedef struct word_vectors word_vectors;

word_vectors *word_vectors_new(size_t width);
void word_vectors_free(word_vectors *vectors);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(word_vectors, word_vectors_free)

/* Copies both. A word that is already there keeps its first vector. */
void word_vectors_add(word_vectors *vectors, const char *word, const float *values);

size_t word_vectors_count(const word_vectors *vectors);
size_t word_vectors_width(const word_vectors *vectors);

/* NULL for a word that is not there. It lasts until the next word_vectors_add. */
const float *word_vectors_find(const word_vectors *vectors, const char *word);

/* Reads Word2Vec's text or binary form, or text with no first line of sizes, as GloVe has it. Such
 * files list the commonest words first; those after `most_words` are left out. */
MUST_CHECK word_vectors *word_vectors_load(const char *path, size_t most_words,
                                           ferrule_error *error);
MUST_CHECK word_vectors *word_vectors_parse(bytes content, const char *name, size_t most_words,
                                            ferrule_error *error);

#endif
