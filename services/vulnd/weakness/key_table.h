/* Numbers the keys of words.h from 0, in the order that they are added. Open addressing, at most
 * half full. It stands in a header because a lookup is most of the cost of a prediction. */
#ifndef WEAKNESS_KEY_TABLE_H
#define WEAKNESS_KEY_TABLE_H

#include <glib.h>
#include <stdint.h>

#define KEY_ABSENT UINT32_MAX

typedef struct {
    uint32_t key, number; /* key 0 is a free slot */
} key_slot;

typedef struct {
    key_slot *slots;
    uint32_t count;
    unsigned shift; /* 32 less the binary logarithm of the number of slots */
} key_table;

key_table key_table_sized(size_t expected);
void key_table_clear(key_table *keys);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(key_table, key_table_clear)

/* Returns the key's number, whether or not it is new. `key` is not 0. */
uint32_t key_table_add(key_table *keys, uint32_t key);

/* The keys by their numbers. Free them with g_free. */
uint32_t *key_table_list(const key_table *keys);

static inline void key_table_prefetch(const key_table *keys, uint32_t key)
{
    __builtin_prefetch(&keys->slots[key >> keys->shift]);
}

static inline key_slot *key_table_slot(const key_table *keys, uint32_t key)
{
    uint32_t place = key >> keys->shift;
    while (keys->slots[place].key && keys->slots[place].key != key)
        place = (place + 1) & UINT32_MAX >> keys->shift;
    return &keys->slots[place];
}

static inline uint32_t key_table_find(const key_table *keys, uint32_t key)
{
    const key_slot *slot = key_table_slot(keys, key);
    return slot->key ? slot->number : KEY_ABSENT;
}

#endif
