#include "services/smqtt-bridge/census.h"

#include <stdatomic.h>

enum { MEMORY_MS = 24 * 60 * 60 * 1000 };

struct census {
    const char *broker;
    GMutex lock;
    GHashTable *seen;     /* topic -> pb_plain_topic */
    _Atomic size_t bytes; /* of their names, which must fit in one answer */
};

census *census_new(const char *broker)
{
    census *topics = g_new(census, 1);
    *topics = (census){.broker = broker,
                       .seen = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free)};
    g_mutex_init(&topics->lock);
    return topics;
}

void census_free(census *topics)
{
    g_hash_table_unref(topics->seen);
    g_mutex_clear(&topics->lock);
    g_free(topics);
}

void census_saw_plain(census *topics, const char *topic, int64_t now_ms)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&topics->lock);
    pb_plain_topic *entry = g_hash_table_lookup(topics->seen, topic);
    if (!entry) {
        if (g_hash_table_size(topics->seen) >= CENSUS_MAX_TOPICS ||
            topics->bytes >= CENSUS_MAX_BYTES)
            return;
        entry = pb_plain_topic_new();
        message_set_text(&entry->broker, topics->broker);
        message_set_text(&entry->topic, topic);
        g_hash_table_insert(topics->seen, entry->topic, entry);
        topics->bytes += strlen(entry->topic);
    }
    entry->messages++;
    entry->last_seen_ms = now_ms;
}

void census_saw_sealed(census *topics, const char *topic)
{
    if (topics->bytes == 0)
        return;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&topics->lock);
    if (g_hash_table_remove(topics->seen, topic))
        topics->bytes -= strlen(topic);
}

void census_describe(census *topics, int64_t now_ms, pb_service_status *status)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&topics->lock);
    GHashTableIter all;
    g_hash_table_iter_init(&all, topics->seen);
    for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
        const pb_plain_topic *entry = value;
        if (now_ms - entry->last_seen_ms < MEMORY_MS) {
            MESSAGE_APPEND(status, unprotected, message_copy(entry));
        } else {
            topics->bytes -= strlen(entry->topic);
            g_hash_table_iter_remove(&all);
        }
    }
}
