#include "common/sdk/coap/memo.h"

#include <sodium.h>

enum { BOOKKEEPING_BYTES = 128 };

typedef struct {
    memo_key key;
    GList link;
    void *value;
    size_t cost;
    int64_t expires_ms;
} entry;

guint memo_key_hash(const void *key)
{
    return (guint)((const memo_key *)key)->words[0];
}

gboolean memo_keys_equal(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(memo_key)) == 0;
}

void memo_init(memo *table, size_t max_bytes, GDestroyNotify discard)
{
    *table = (memo){.entries = g_hash_table_new(memo_key_hash, memo_keys_equal),
                    .max_bytes = max_bytes,
                    .discard = discard};
    randombytes_buf(table->secret, sizeof table->secret);
}

void memo_clear(memo *table)
{
    memo_expire(table, INT64_MAX);
    g_hash_table_unref(table->entries);
}

memo_key memo_key_of(const memo *table, bytes name)
{
    memo_key key;
    crypto_shorthash_siphashx24((uint8_t *)key.words, name.data, name.size, table->secret);
    return key;
}

void *memo_take(memo *table, memo_key key)
{
    void *found;
    if (!g_hash_table_steal_extended(table->entries, &key, &found, NULL))
        return NULL;
    g_autofree entry *taken = found;
    g_queue_unlink(&table->oldest_first, &taken->link);
    table->bytes -= taken->cost;
    return taken->value;
}

void memo_drop(memo *table, memo_key key)
{
    void *value = memo_take(table, key);
    if (value)
        table->discard(value);
}

static const entry *oldest(const memo *table)
{
    return table->oldest_first.head ? table->oldest_first.head->data : NULL;
}

void memo_put(memo *table, memo_key key, void *value, size_t size, int64_t expires_ms)
{
    size_t cost = size + BOOKKEEPING_BYTES;
    memo_drop(table, key);
    while (oldest(table) && table->bytes + cost > table->max_bytes)
        memo_drop(table, oldest(table)->key);
    entry *added = g_new(entry, 1);
    *added = (entry){key, {.data = added}, value, cost, expires_ms};
    g_queue_push_tail_link(&table->oldest_first, &added->link);
    g_hash_table_add(table->entries, added);
    table->bytes += cost;
}

void *memo_get(const memo *table, memo_key key)
{
    const entry *found = g_hash_table_lookup(table->entries, &key);
    return found ? found->value : NULL;
}

void memo_expire(memo *table, int64_t now_ms)
{
    while (oldest(table) && oldest(table)->expires_ms <= now_ms)
        memo_drop(table, oldest(table)->key);
}
