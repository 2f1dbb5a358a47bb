#include "services/anomalyd/topics/frequency.h"

#include "common/ml/random.h"

enum { FIRST_ROOM = 256 };

/* A context has an entry, and so has each of its outcomes. A free one has the key 0. */
typedef struct {
    frequency_key key;
    union {
        struct {
            int32_t count;
            int32_t singles; /* a context's outcomes whose count is 1 */
        };
        frequency_key members;
    };
} entry;

struct frequency_table {
    uint64_t salt;
    entry *entries; /* open addressing, at most three quarters full */
    size_t room, used, live;
};

frequency_table *frequency_new(void)
{
    frequency_table *counts = g_new(frequency_table, 1);
    *counts = (frequency_table){(uint64_t)g_random_int() << 32 | g_random_int(),
                                g_new0(entry, FIRST_ROOM), FIRST_ROOM, 0, 0};
    return counts;
}

void frequency_free(frequency_table *counts)
{
    g_free(counts->entries);
    g_free(counts);
}

size_t frequency_size(const frequency_table *counts)
{
    return counts->live;
}

static uint64_t scramble(uint64_t value)
{
    return random_next(&(random_source){value});
}

frequency_key frequency_join(frequency_key first, frequency_key second)
{
    return scramble(scramble(first) + second) | UINT64_C(1) << 63;
}

frequency_key frequency_text(const frequency_table *counts, bytes text)
{
    frequency_key key = frequency_join(counts->salt, text.size);
    for (bytes_reader reader = {.rest = text}; reader.rest.size;)
        key = frequency_join(key, bytes_read_number(&reader, MIN(reader.rest.size, 8)));
    return key;
}

/* The key's entry, or the free one where it belongs. */
static entry *find(const frequency_table *counts, frequency_key key)
{
    size_t at = key & (counts->room - 1);
    while (counts->entries[at].key && counts->entries[at].key != key)
        at = (at + 1) & (counts->room - 1);
    return &counts->entries[at];
}

static bool is_live(const entry *candidate)
{
    return candidate->key && candidate->members;
}

/* Leaves out the entries that have fallen back to nothing, and doubles if that frees too few. */
static void rebuild(frequency_table *counts)
{
    g_autofree entry *old = counts->entries;
    size_t old_room = counts->room;
    counts->used = counts->live;
    counts->room *= counts->live >= old_room / 2 ? 2 : 1;
    counts->entries = g_new0(entry, counts->room);
    for (size_t index = 0; index < old_room; index++)
        if (is_live(&old[index]))
            *find(counts, old[index].key) = old[index];
}

static void store(frequency_table *counts, entry changed)
{
    if (counts->used >= counts->room / 4 * 3)
        rebuild(counts);
    entry *place = find(counts, changed.key);
    counts->used += !place->key;
    counts->live = counts->live + is_live(&changed) - is_live(place);
    *place = changed;
}

static entry fetch(const frequency_table *counts, frequency_key key)
{
    entry found = *find(counts, key);
    found.key = key;
    return found;
}

bool frequency_add(frequency_table *counts, frequency_key context, frequency_key outcome,
                   int change)
{
    entry part = fetch(counts, frequency_join(context, outcome)), whole = fetch(counts, context);
    int32_t before = part.count, after = part.count += change;
    whole.count += change;
    whole.singles += (after == 1) - (before == 1);
    store(counts, part);
    store(counts, whole);
    return before == 0 || after == 0;
}

uint32_t frequency_count(const frequency_table *counts, frequency_key context,
                         frequency_key outcome)
{
    return frequency_total(counts, frequency_join(context, outcome));
}

uint32_t frequency_total(const frequency_table *counts, frequency_key context)
{
    return (uint32_t)find(counts, context)->count;
}

double frequency_novelty(const frequency_table *counts, frequency_key context)
{
    const entry *whole = find(counts, context);
    return (whole->singles + 0.5) / (whole->count + 1.0);
}

frequency_key frequency_flip(frequency_table *counts, frequency_key set, frequency_key member)
{
    entry changed = fetch(counts, set);
    changed.members ^= member;
    store(counts, changed);
    return changed.members;
}
