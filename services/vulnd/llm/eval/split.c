#include "services/vulnd/llm/eval/split.h"

#include "common/ml/random.h"

/* Numbers the groups, and returns how many there are. */
static size_t find_groups(const GPtrArray *samples, size_t *group_of, size_t *sizes)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < samples->len; i++) {
        const sample *item = samples->pdata[i];
        char *key = *item->commit ? item->commit : *item->advisory ? item->advisory : item->code;
        if (!g_hash_table_contains(numbers, key))
            g_hash_table_insert(numbers, key, GSIZE_TO_POINTER(g_hash_table_size(numbers)));
        group_of[i] = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));
        sizes[group_of[i]]++;
    }
    return g_hash_table_size(numbers);
}

GPtrArray *split_take(GPtrArray *samples, size_t count, uint64_t seed)
{
    g_autofree size_t *group_of = g_new0(size_t, samples->len),
                      *sizes = g_new0(size_t, samples->len);
    size_t groups = find_groups(samples, group_of, sizes);
    g_autofree size_t *order = g_new(size_t, groups);
    g_autofree bool *goes = g_new0(bool, groups);
    random_permutation(&(random_source){seed}, order, groups);
    for (size_t i = 0, gone = 0; i < groups && gone < count; i++) {
        goes[order[i]] = true;
        gone += sizes[order[i]];
    }
    GPtrArray *taken = samples_new();
    gsize total;
    g_autofree void **all = g_ptr_array_steal(samples, &total);
    for (gsize i = 0; i < total; i++)
        g_ptr_array_add(goes[group_of[i]] ? taken : samples, all[i]);
    return taken;
}
