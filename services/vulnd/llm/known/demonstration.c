#include "services/vulnd/llm/known/demonstration.h"

enum { SPARE_NEIGHBOURS = 9 };

typedef struct {
    sample *item;
    double score;
} ranked;

/* Keeps the `most` highest scores in order. Of equals, the earlier stays ahead. */
static void rank(GArray *best, size_t most, ranked entry)
{
    guint place = best->len;
    while (place > 0 && g_array_index(best, ranked, place - 1).score < entry.score)
        place--;
    if (place < most)
        g_array_insert_val(best, place, entry);
    if (best->len > most)
        g_array_set_size(best, (guint)most);
}

/* Between vectors of length 1, the largest product is the least Euclidean distance. Eight sums let
 * the compiler use vector instructions. */
static float product(const GArray *a, const GArray *b)
{
    const float *left = (const float *)a->data, *right = (const float *)b->data;
    float sums[8] = {0}, total = 0;
    size_t i = 0;
    for (; i + 8 <= a->len; i += 8)
        for (size_t lane = 0; lane < 8; lane++)
            sums[lane] += left[i + lane] * right[i + lane];
    for (; i < a->len; i++)
        total += left[i] * right[i];
    for (size_t lane = 0; lane < 8; lane++)
        total += sums[lane];
    return total;
}

static void find_nearest(const known_index *index, const demonstration_query *query, unsigned cwe,
                         GArray *nearest)
{
    for (guint i = 0; i < index->samples->len; i++) {
        sample *item = index->samples->pdata[i];
        if (cwe == 0 || item->cwe == cwe)
            rank(nearest, query->count + SPARE_NEIGHBOURS,
                 (ranked){item, product(query->vector, index->vectors->pdata[i])});
    }
}

GPtrArray *demonstrations_choose(const known_index *index, const demonstration_query *query)
{
    g_autoptr(GArray) nearest = g_array_new(FALSE, FALSE, sizeof(ranked));
    find_nearest(index, query, query->cwe, nearest);
    if (nearest->len == 0)
        find_nearest(index, query, 0, nearest);

    g_autoptr(GArray) best = g_array_new(FALSE, FALSE, sizeof(ranked));
    for (guint i = 0; i < nearest->len; i++) {
        sample *item = g_array_index(nearest, ranked, i).item;
        g_autoptr(code_unit) unit =
            code_unit_parse("known.h", item->code, strlen(item->code), NULL);
        g_auto(code_traits) traits = traits_of(item->code, sole_function(unit));
        rank(best, query->count, (ranked){item, similarity_mixed(query->traits, &traits)});
    }
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < best->len; i++)
        g_ptr_array_add(chosen, g_array_index(best, ranked, i).item);
    return chosen;
}
