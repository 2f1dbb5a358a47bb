/* A table that is bounded in bytes and time, whatever strangers put in it. The oldest entry makes
 * way. Entries are known by a keyed digest of their names, so nobody can choose collisions. */
#ifndef SDK_MEMO_H
#define SDK_MEMO_H

#include <glib.h>

#include "common/sdk/core/bytes.h"

typedef struct {
    uint64_t words[2];
} memo_key;

typedef struct {
    GHashTable *entries;
    GQueue oldest_first;
    size_t bytes, max_bytes;
    GDestroyNotify discard;
    uint8_t secret[16];
} memo;

void memo_init(memo *table, size_t max_bytes, GDestroyNotify discard);
void memo_clear(memo *table);

/* A message authentication code, under a key that lasts as long as the table. */
memo_key memo_key_of(const memo *table, bytes name);

/* Takes the value, which is not NULL, in place of any under that key. */
void memo_put(memo *table, memo_key key, void *value, size_t size, int64_t expires_ms);
void *memo_get(const memo *table, memo_key key);

/* Removes the value and hands it over; or NULL. */
void *memo_take(memo *table, memo_key key);
void memo_drop(memo *table, memo_key key);

/* Entries expire in the order in which they were put. */
void memo_expire(memo *table, int64_t now_ms);

/* For other tables whose keys start with a memo_key. */
guint memo_key_hash(const void *key);
gboolean memo_keys_equal(const void *one, const void *other);

#endif
