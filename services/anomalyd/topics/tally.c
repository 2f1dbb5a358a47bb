#include "services/anomalyd/topics/tally.h"

#include <glib.h>

#include "common/ml/random.h"

enum { FIRST_ROOM = 256 };

/* A context has an entry, and so has each of its outcomes. A free one has the key 0. */
typedef struct {
    tally_key key;
    int32_t count;
    int32_t singles; /* a context's outcomes whose count is 1 */
} entry;

struct tally {
    uint64_t salt;
    entry *entries; /* open addressing, at most three quarters full */
    size_t room, used;
};

tally *tally_new(void)
{
    tally *counts = g_new(tally, 1);
    *counts = (tally){(uint64_t)g_random_int() << 32 | g_random_int(), g_new0(entry, FIRST_ROOM),
                      FIRST_ROOM, 0};
    return counts;
}

void tally_free(tally *counts)
{
    g_free(counts->entries);
    g_free(counts);
}

size_t tally_size(const tally *counts)
{
    return counts->used;
}

static uint64_t scramble(uint64_t value)
{
    return random_next(&(random_source){value});
}

tally_key tally_join(tally_key first, tally_key second)
{
    return scramble(scramble(first) + second) | UINT64_C(1) << 63;
}

tally_key tally_text(const tally *counts, bytes text)
{
    tally_key key = tally_join(counts->salt, text.size);
    for (bytes_reader reader = {.rest = text}; reader.rest.size;)
        key = tally_join(key, bytes_read_number(&reader, MIN(reader.rest.size, 8)));
    return key;
}

/* The key's entry, or the free one where it belongs. */
static entry *find(const tally *counts, tally_key key)
{
    size_t at = key & (counts->room - 1);
    while (counts->entries[at].key && counts->entries[at].key != key)
        at = (at + 1) & (counts->room - 1);
    return &counts->entries[at];
}

static void grow(tally *counts)
{
    g_autofree entry *old = counts->entries;
    counts->room *= 2;
    counts->entries = g_new0(entry, counts->room);
    for (size_t index = 0; index < counts->room / 2; index++)
        if (old[index].key)
            *find(counts, old[index].key) = old[index];
}

static entry *claim(tally *counts, tally_key key)
{
    if (counts->used >= counts->room / 4 * 3)
        grow(counts);
    entry *found = find(counts, key);
    counts->used += !found->key;
    found->key = key;
    return found;
}

bool tally_add(tally *counts, tally_key context, tally_key outcome, int change)
{
    int32_t after = claim(counts, tally_join(context, outcome))->count += change;
    int32_t before = after - change;
    entry *whole = claim(counts, context);
    whole->count += change;
    whole->singles += (after == 1) - (before == 1);
    return before == 0 || after == 0;
}

uint32_t tally_count(const tally *counts, tally_key context, tally_key outcome)
{
    return tally_total(counts, tally_join(context, outcome));
}

uint32_t tally_total(const tally *counts, tally_key context)
{
    return (uint32_t)find(counts, context)->count;
}

double tally_novelty(const tally *counts, tally_key context)
{
    const entry *whole = find(counts, context);
    return (whole->singles + 0.5) / (whole->count + 1.0);
}
