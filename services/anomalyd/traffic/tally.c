#include "services/anomalyd/traffic/tally.h"

#include "services/anomalyd/traffic/watch.h"

static gboolean is_single(void *name G_GNUC_UNUSED, void *entry, void *context G_GNUC_UNUSED)
{
    return ((tally_entry *)entry)->count == 1;
}

/* The first time it fills, the names seen only once make way, so that a scatter of them cannot hide
 * a name that keeps coming. */
static bool has_room(tally *counts)
{
    if (g_hash_table_size(counts->entries) >= TALLY_MAX_NAMES && !counts->overflowed) {
        counts->overflowed = true;
        g_hash_table_foreach_remove(counts->entries, is_single, NULL);
    }
    return g_hash_table_size(counts->entries) < TALLY_MAX_NAMES;
}

void tally_add(tally *counts, const char *name, uint64_t count)
{
    if (!name)
        return;
    if (!counts->entries)
        counts->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    size_t length = strnlen(name, TRAFFIC_MAX_NAME);
    g_autofree char *cut = name[length] ? g_strndup(name, length) : NULL;
    tally_entry *entry = g_hash_table_lookup(counts->entries, cut ? cut : name);
    if (!entry) {
        if (!has_room(counts))
            return;
        entry = g_malloc0(sizeof *entry + length + 1);
        g_hash_table_insert(counts->entries, memcpy(entry->name, name, length), entry);
    }
    entry->count += count;
}

void tally_clear(tally *counts)
{
    g_clear_pointer(&counts->entries, g_hash_table_unref);
    counts->overflowed = false;
}

static int by_count(const void *left, const void *right)
{
    const tally_entry *one = *(tally_entry *const *)left, *other = *(tally_entry *const *)right;
    if (one->count != other->count)
        return one->count > other->count ? -1 : 1;
    return strcmp(one->name, other->name);
}

GPtrArray *tally_leaders(const tally *counts)
{
    GPtrArray *leaders = g_ptr_array_new();
    if (!counts->entries)
        return leaders;
    GHashTableIter all;
    g_hash_table_iter_init(&all, counts->entries);
    for (void *entry; g_hash_table_iter_next(&all, NULL, &entry);)
        g_ptr_array_add(leaders, entry);
    g_ptr_array_sort(leaders, by_count);
    tally_entry **sorted = (tally_entry **)leaders->pdata;
    guint kept = leaders->len;
    while (kept > 1 && sorted[kept - 1]->count < sorted[0]->count / 10)
        kept--;
    g_ptr_array_set_size(leaders, (gint)kept);
    return leaders;
}
