/* Splits a text into words, and names each by a hash. */
#ifndef WEAKNESS_WORDS_H
#define WEAKNESS_WORDS_H

#include <stddef.h>
#include <stdint.h>

enum { WORDS_MAX = 1024 }; /* a longer text is read only this far */

/* Keys ignore case and are never 0. All numbers have one key, so that neither versions nor a
 * "CWE-79" in the text are learnt. */
typedef struct {
    uint32_t key;
    uint32_t stem; /* of the first five letters; for a shorter word, the same as `key` */
    uint32_t start, size;
} word;

typedef struct {
    size_t count;
    word items[WORDS_MAX];
} word_list;

/* A word is a run of ASCII letters and digits. */
void words_split(const char *text, word_list *words);

/* A key for two keys in order. */
static inline uint32_t words_pair(uint32_t first, uint32_t second)
{
    return (uint32_t)(((uint64_t)first << 32 | second) * UINT64_C(0x9E3779B97F4A7C15) >> 32) | 1;
}

#endif
