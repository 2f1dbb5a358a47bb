#include "services/vulnd/data/catalogue.h"

#include "services/vulnd/data/list.h"
#include "services/vulnd/data/names.h"

struct catalogue {
    cwe_entry *entries[CATALOGUE_MAX_ID + 1];
    size_t size;
    GHashTable *by_name;
    GStringChunk *strings;
};

catalogue *catalogue_new(void)
{
    catalogue *weaknesses = g_new0(catalogue, 1);
    weaknesses->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    weaknesses->strings = g_string_chunk_new(1 << 16);
    return weaknesses;
}

void catalogue_free(catalogue *weaknesses)
{
    if (!weaknesses)
        return;
    for (size_t id = 0; id <= CATALOGUE_MAX_ID; id++)
        g_free(weaknesses->entries[id]);
    g_string_chunk_free(weaknesses->strings);
    g_hash_table_unref(weaknesses->by_name);
    g_free(weaknesses);
}

static char *key_of(const char *name)
{
    g_autofree char *bare = g_strndup(name, strcspn(name, "("));
    return name_key(bare);
}

static void add(void *context, const cwe_entry *given)
{
    catalogue *weaknesses = context;
    if (given->id == 0 || given->id > CATALOGUE_MAX_ID || weaknesses->entries[given->id])
        return;
    cwe_entry *entry = weaknesses->entries[given->id] = g_memdup2(given, sizeof *given);
    const char **strings[] = {&entry->name,    &entry->description, &entry->alternate_terms,
                              &entry->parents, &entry->patterns,    &entry->date};
    for (size_t index = 0; index < G_N_ELEMENTS(strings); index++)
        *strings[index] = g_string_chunk_insert(weaknesses->strings, *strings[index]);
    g_autofree char *key = key_of(entry->name);
    if (entry->is_weakness || !g_hash_table_contains(weaknesses->by_name, key))
        g_hash_table_insert(weaknesses->by_name, g_steal_pointer(&key), entry);
    weaknesses->size++;
}

feed_sink catalogue_sink(catalogue *weaknesses)
{
    return (feed_sink){.context = weaknesses, .cwe = add};
}

size_t catalogue_size(const catalogue *weaknesses)
{
    return weaknesses->size;
}

const cwe_entry *catalogue_get(const catalogue *weaknesses, unsigned id)
{
    return id <= CATALOGUE_MAX_ID ? weaknesses->entries[id] : NULL;
}

unsigned catalogue_named(const catalogue *weaknesses, const char *name)
{
    g_autofree char *key = key_of(name);
    const cwe_entry *entry = g_hash_table_lookup(weaknesses->by_name, key);
    return entry ? entry->id : 0;
}

size_t catalogue_lineage(const catalogue *weaknesses, unsigned id,
                         unsigned lineage[CATALOGUE_MAX_LINEAGE])
{
    size_t count = 1;
    lineage[0] = id;
    for (size_t next = 0; next < count; next++) {
        const cwe_entry *entry = catalogue_get(weaknesses, lineage[next]);
        const char *parents = entry ? entry->parents : "";
        for (unsigned parent;
             count < CATALOGUE_MAX_LINEAGE && list_next_number(&parents, &parent);) {
            size_t place = 0;
            lineage[count] = parent;
            while (lineage[place] != parent)
                place++;
            count += place == count;
        }
    }
    return count;
}

unsigned catalogue_simplify(const catalogue *weaknesses, unsigned id)
{
    unsigned lineage[CATALOGUE_MAX_LINEAGE];
    size_t count = catalogue_lineage(weaknesses, id, lineage);
    for (size_t index = 0; index < count; index++) {
        const cwe_entry *entry = catalogue_get(weaknesses, lineage[index]);
        if (entry && entry->in_view && entry->is_weakness)
            return entry->id;
    }
    return 0;
}
