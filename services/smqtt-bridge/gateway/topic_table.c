#include "services/smqtt-bridge/gateway/topic_table.h"

enum { MAX_BYTES = 512 * 1024, ENTRY_COST = 96, LAST_ID = 0xFFFE, LEAST_START = 256 };

_Static_assert(MAX_BYTES / ENTRY_COST < LAST_ID, "an id is free by the time it comes round");

/* A client may keep its ids through a DISCONNECT or a restart of the gateway. Were they given out
 * from 1 again, its messages would go to other topics; this way it hears that they are invalid. */
void topic_table_init(topic_table *table)
{
    *table = (topic_table){.by_name = g_hash_table_new(g_str_hash, g_str_equal),
                           .by_id = g_hash_table_new(NULL, NULL),
                           .last_id = (uint16_t)g_random_int_range(LEAST_START, LAST_ID / 2)};
}

void topic_table_clear(topic_table *table)
{
    g_hash_table_unref(table->by_name);
    g_hash_table_unref(table->by_id);
    g_queue_clear_full(&table->by_age, g_free);
}

topic_entry *topic_table_find(const topic_table *table, const char *name)
{
    return g_hash_table_lookup(table->by_name, name);
}

topic_entry *topic_table_find_id(const topic_table *table, uint16_t id)
{
    return g_hash_table_lookup(table->by_id, GUINT_TO_POINTER(id));
}

static void forget_oldest(topic_table *table)
{
    g_autofree topic_entry *oldest = g_queue_pop_head(&table->by_age);
    g_hash_table_remove(table->by_name, oldest->name);
    g_hash_table_remove(table->by_id, GUINT_TO_POINTER(oldest->id));
    table->bytes -= ENTRY_COST + strlen(oldest->name);
}

topic_entry *topic_table_add(topic_table *table, const char *name)
{
    topic_entry *entry = topic_table_find(table, name);
    if (entry)
        return entry;
    size_t size = strlen(name);
    table->bytes += ENTRY_COST + size;
    while (table->bytes > MAX_BYTES)
        forget_oldest(table);
    entry = g_malloc0(sizeof *entry + size + 1);
    entry->id = table->last_id = (uint16_t)(table->last_id % LAST_ID + 1);
    memcpy(entry->name, name, size + 1);
    g_hash_table_insert(table->by_name, entry->name, entry);
    g_hash_table_insert(table->by_id, GUINT_TO_POINTER(entry->id), entry);
    g_queue_push_tail(&table->by_age, entry);
    return entry;
}

void topic_table_mark_unknown(topic_table *table)
{
    for (GList *node = table->by_age.head; node; node = node->next)
        ((topic_entry *)node->data)->known = false;
}
