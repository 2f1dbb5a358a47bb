/* Topics share most of their trigrams, so lists of the names that hold each would be long. Instead
 * the names are sorted by band of size and then by text, and cut into blocks of 512. A trigram has
 * a bit mask for each block in which it occurs. Adding a query's masks column by column counts its
 * overlap with 512 names at once, and most blocks lack too many trigrams to need even that. */
#include "services/anomalyd/topics/cosine.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BAND = 16, BLOCK = 512, WORDS = BLOCK / 64, MOST_PLANES = 11 };

typedef struct {
    uint64_t words[WORDS];
} block_mask;

typedef struct {
    GArray *blocks, *masks;
} occurrences;

typedef struct {
    const char *name;
    size_t size; /* in distinct trigrams */
} member;

struct cosine_index {
    member *members;
    size_t count;
    size_t *smallest;     /* size in each block */
    GHashTable *trigrams; /* to occurrences */
};

static int by_value(const void *one, const void *other)
{
    uint32_t first = *(const uint32_t *)one, second = *(const uint32_t *)other;
    return (first > second) - (first < second);
}

/* Writes the distinct trigrams in order, and returns their number. Names are short enough for
 * sorting by insertion. */
static size_t trigrams_of(const char *name, uint32_t trigrams[COSINE_LONGEST])
{
    const uint8_t *text = (const uint8_t *)name;
    size_t length = strnlen(name, COSINE_LONGEST), count = 0;
    for (size_t at = 0; at + 3 <= length; at++) {
        uint32_t trigram = (uint32_t)(text[at] << 16 | text[at + 1] << 8 | text[at + 2]), place = 0;
        for (size_t other = 0; other < count; other++)
            place += trigrams[other] < trigram;
        if (place < count && trigrams[place] == trigram)
            continue;
        memmove(trigrams + place + 1, trigrams + place, (count++ - place) * sizeof *trigrams);
        trigrams[place] = trigram;
    }
    return count;
}

static double cosine_of(size_t shared, size_t size, size_t other_size)
{
    return shared ? (double)shared / sqrt((double)(size * other_size)) : 0;
}

double cosine_between(const char *one, const char *other)
{
    uint32_t first[COSINE_LONGEST], second[COSINE_LONGEST];
    size_t size = trigrams_of(one, first), other_size = trigrams_of(other, second), shared = 0;
    for (size_t index = 0; index < size; index++)
        shared += bsearch(&first[index], second, other_size, sizeof *second, by_value) != NULL;
    return cosine_of(shared, size, other_size);
}

static void occurrences_free(void *data)
{
    occurrences *list = data;
    g_array_unref(list->blocks);
    g_array_unref(list->masks);
    g_free(list);
}

static void mark(cosine_index *index, uint32_t trigram, size_t place)
{
    occurrences *list = g_hash_table_lookup(index->trigrams, GUINT_TO_POINTER(trigram));
    if (!list) {
        list = g_new(occurrences, 1);
        *list = (occurrences){g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                              g_array_new(FALSE, TRUE, sizeof(block_mask))};
        g_hash_table_insert(index->trigrams, GUINT_TO_POINTER(trigram), list);
    }
    uint32_t block = (uint32_t)(place / BLOCK);
    if (!list->blocks->len ||
        g_array_index(list->blocks, uint32_t, list->blocks->len - 1) != block) {
        g_array_append_val(list->blocks, block);
        g_array_set_size(list->masks, list->blocks->len);
    }
    block_mask *mask = &g_array_index(list->masks, block_mask, list->masks->len - 1);
    mask->words[place % BLOCK / 64] |= UINT64_C(1) << place % 64;
}

static int by_size_and_text(const void *one, const void *other)
{
    const member *first = one, *second = other;
    int bands = (int)(first->size / BAND) - (int)(second->size / BAND);
    return bands ? bands : strcmp(first->name, second->name);
}

cosine_index *cosine_index_new(const char *const *names, size_t count)
{
    cosine_index *index = g_new(cosine_index, 1);
    *index = (cosine_index){g_new(member, count + 1), count, g_new(size_t, count / BLOCK + 1),
                            g_hash_table_new_full(NULL, NULL, NULL, occurrences_free)};
    uint32_t trigrams[COSINE_LONGEST];
    for (size_t place = 0; place < count; place++)
        index->members[place] = (member){names[place], trigrams_of(names[place], trigrams)};
    qsort(index->members, count, sizeof(member), by_size_and_text);
    for (size_t place = 0; place < count; place++) {
        size_t *smallest = &index->smallest[place / BLOCK], size = index->members[place].size;
        *smallest = place % BLOCK ? MIN(*smallest, size) : size;
        for (size_t left = trigrams_of(index->members[place].name, trigrams); left-- > 0;)
            mark(index, trigrams[left], place);
    }
    return index;
}

void cosine_index_free(cosine_index *index)
{
    if (!index)
        return;
    g_hash_table_unref(index->trigrams);
    g_free(index->smallest);
    g_free(index->members);
    g_free(index);
}

typedef struct {
    const cosine_index *index;
    const char *excluded;
    size_t size;              /* of the query */
    const block_mask **masks; /* room for `size` in each block */
    uint16_t *present;        /* how many each block has */
    cosine_match best;
} search;

/* Adds two masks to a plane, and returns what carries over to the next. */
static inline block_mask add_two(block_mask *restrict plane, block_mask one, block_mask other)
{
    block_mask carry;
    for (size_t word = 0; word < WORDS; word++) {
        uint64_t odd = one.words[word] ^ other.words[word];
        carry.words[word] = (one.words[word] & other.words[word]) | (odd & plane->words[word]);
        plane->words[word] ^= odd;
    }
    return carry;
}

/* planes[n] gets bit n of each column's sum. Masks go in four at a time, so that only one carry in
 * four has to ripple up. */
static void add_columns(const block_mask *const *masks, size_t count, block_mask *restrict planes)
{
    static const block_mask none;
    memset(planes, 0, MOST_PLANES * sizeof *planes);
    for (size_t at = 0; at < count; at += 4) {
        const block_mask *four[4];
        for (size_t index = 0; index < 4; index++)
            four[index] = at + index < count ? masks[at + index] : &none;
        block_mask first = add_two(&planes[0], *four[0], *four[1]);
        block_mask second = add_two(&planes[0], *four[2], *four[3]);
        block_mask carry = add_two(&planes[1], first, second);
        for (size_t plane = 2, depth = g_bit_storage(at + 4); plane < depth; plane++)
            carry = add_two(&planes[plane], carry, none);
    }
}

/* The columns of one word whose sums are above `limit`, compared from the lowest bit up. */
static uint64_t columns_above(const block_mask *planes, size_t depth, size_t word, size_t limit)
{
    uint64_t above = 0;
    for (size_t plane = 0; plane < depth; plane++)
        above = limit >> plane & 1 ? above & planes[plane].words[word]
                                   : above | planes[plane].words[word];
    return above;
}

/* The overlap that a name of the block must exceed to beat the best so far. */
static size_t overlap_to_beat(const search *job, size_t block)
{
    size_t smallest = job->index->smallest[block];
    return (size_t)(job->best.cosine * sqrt((double)(job->size * smallest)) + 1e-9);
}

static void search_block(search *job, size_t block)
{
    size_t present = job->present[block], depth = g_bit_storage(present);
    if (present <= overlap_to_beat(job, block))
        return;
    block_mask planes[MOST_PLANES];
    add_columns(job->masks + block * job->size, present, planes);
    for (size_t word = 0; word < WORDS && overlap_to_beat(job, block) < present; word++) {
        uint64_t columns = columns_above(planes, depth, word, overlap_to_beat(job, block));
        for (; columns; columns &= columns - 1) {
            size_t column = (size_t)__builtin_ctzll(columns), shared = 0;
            for (size_t plane = 0; plane < depth; plane++)
                shared |= (planes[plane].words[word] >> column & 1) << plane;
            const member *found = &job->index->members[block * BLOCK + word * 64 + column];
            double cosine = cosine_of(shared, job->size, found->size);
            if (cosine > job->best.cosine && g_strcmp0(found->name, job->excluded) != 0)
                job->best = (cosine_match){found->name, cosine};
        }
    }
}

static void gather(search *job, uint32_t trigram)
{
    const occurrences *list = g_hash_table_lookup(job->index->trigrams, GUINT_TO_POINTER(trigram));
    if (!list)
        return;
    const uint32_t *blocks = &g_array_index(list->blocks, uint32_t, 0);
    const block_mask *masks = &g_array_index(list->masks, block_mask, 0);
    for (size_t at = 0, count = list->blocks->len, size = job->size; at < count; at++)
        job->masks[blocks[at] * size + job->present[blocks[at]]++] = &masks[at];
}

/* Searching it first gives the others a high mark to beat. */
static size_t most_promising(const search *job, size_t blocks)
{
    size_t chosen = 0;
    double highest = 0;
    for (size_t block = 0; block < blocks; block++) {
        size_t present = job->present[block], smallest = job->index->smallest[block];
        double bound = cosine_of(present, job->size, MAX(smallest, present));
        if (bound > highest) {
            highest = bound;
            chosen = block;
        }
    }
    return chosen;
}

cosine_match cosine_index_nearest(const cosine_index *index, const char *name, const char *excluded)
{
    uint32_t trigrams[COSINE_LONGEST];
    size_t size = trigrams_of(name, trigrams), blocks = (index->count + BLOCK - 1) / BLOCK;
    if (size == 0 || blocks == 0)
        return (cosine_match){0};
    g_autofree const block_mask **masks = g_new(const block_mask *, (blocks * size));
    g_autofree uint16_t *present = g_new0(uint16_t, blocks);
    search job = {index, excluded, size, masks, present, {0}};
    for (size_t at = 0; at < size; at++)
        gather(&job, trigrams[at]);
    size_t first = most_promising(&job, blocks);
    for (size_t step = 0; step < blocks; step++)
        search_block(&job, (first + step) % blocks);
    return job.best;
}
