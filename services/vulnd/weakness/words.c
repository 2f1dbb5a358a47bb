#include "services/vulnd/weakness/words.h"

#include <glib.h>
#include <stdbool.h>

enum { STEM_LETTERS = 5, NUMBER_KEY = 0x5bd1e995, LONGEST_TEXT = 1 << 24 };

#define FNV_START UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

static uint32_t finish(uint64_t hash)
{
    return words_pair((uint32_t)hash, (uint32_t)(hash >> 32));
}

void words_split(const char *text, word_list *words)
{
    const uint16_t *kinds = g_ascii_table;
    const uint8_t *letters = (const uint8_t *)text;
    size_t count = 0;
    for (uint32_t at = 0; letters[at] && count < WORDS_MAX && at < LONGEST_TEXT;) {
        if (!(kinds[letters[at]] & G_ASCII_ALNUM)) {
            at++;
            continue;
        }
        uint32_t start = at;
        uint64_t hash = FNV_START, stem = 0;
        unsigned seen = 0;
        for (; kinds[letters[at]] & G_ASCII_ALNUM; at++) {
            seen |= kinds[letters[at]];
            hash = (hash ^ (letters[at] | ('a' - 'A'))) * FNV_PRIME; /* digits have that bit */
            stem = at - start == STEM_LETTERS - 1 ? hash + 1 : stem;
        }
        bool is_number = !(seen & G_ASCII_ALPHA);
        uint32_t key = is_number ? NUMBER_KEY : finish(hash);
        words->items[count++] =
            (word){key, stem && !is_number ? finish(stem) : key, start, at - start};
    }
    words->count = count;
}
