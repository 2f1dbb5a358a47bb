#include "services/anomalyd/topics/english.h"

#include <stdlib.h>

enum { SHORTEST = 3, ROOM = 16 };

/* The build takes these from the system's word list, and sorts them. */
static const char words[][ROOM] = {
#include "english_words.inc"
};

static int compare(const void *one, const void *other)
{
    return memcmp(one, other, ROOM);
}

static bool is_listed(const uint8_t *letters, size_t size)
{
    char padded[ROOM] = {0};
    return size < ROOM && bsearch(memcpy(padded, letters, size), words,
                                  sizeof words / sizeof *words, ROOM, compare);
}

bool english_has(bytes word)
{
    for (size_t cut = SHORTEST; cut < ROOM && cut + SHORTEST <= word.size; cut++)
        if (is_listed(word.data, cut) && is_listed(word.data + cut, word.size - cut))
            return true;
    return is_listed(word.data, word.size);
}
