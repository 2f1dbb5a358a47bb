#include "services/vulnd/weakness/key_table.h"

static size_t slot_count(const key_table *keys)
{
    return (size_t)1 << (32 - keys->shift);
}

key_table key_table_sized(size_t expected)
{
    key_table keys = {.shift = 32 - g_bit_storage(2 * expected + 1)};
    keys.slots = g_new0(key_slot, slot_count(&keys));
    return keys;
}

void key_table_clear(key_table *keys)
{
    g_clear_pointer(&keys->slots, g_free);
}

static void grow(key_table *keys)
{
    key_table larger = key_table_sized(2 * (size_t)keys->count);
    larger.count = keys->count;
    for (size_t place = 0; place < slot_count(keys); place++)
        if (keys->slots[place].key)
            *key_table_slot(&larger, keys->slots[place].key) = keys->slots[place];
    key_table_clear(keys);
    *keys = larger;
}

uint32_t key_table_add(key_table *keys, uint32_t key)
{
    if (2 * (size_t)keys->count >= slot_count(keys))
        grow(keys);
    key_slot *slot = key_table_slot(keys, key);
    if (!slot->key)
        *slot = (key_slot){key, keys->count++};
    return slot->number;
}

uint32_t *key_table_list(const key_table *keys)
{
    uint32_t *list = g_new0(uint32_t, keys->count + 1);
    for (size_t place = 0; place < slot_count(keys); place++)
        if (keys->slots[place].key)
            list[keys->slots[place].number] = keys->slots[place].key;
    return list;
}
