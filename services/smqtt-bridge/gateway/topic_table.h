/* The topic ids of one client. Past its limit it forgets the oldest, which the client then hears is
 * invalid, and registers again. An id is not used again until all the others have been. */
#ifndef GATEWAY_TOPIC_TABLE_H
#define GATEWAY_TOPIC_TABLE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint16_t id;
    uint16_t predefined_id; /* if the client subscribed by one */
    bool known;             /* the client has heard `id` */
    char name[];
} topic_entry;

typedef struct {
    GHashTable *by_name, *by_id;
    GQueue by_age;
    size_t bytes;
    uint16_t last_id;
} topic_table;

void topic_table_init(topic_table *table);
void topic_table_clear(topic_table *table);

/* These entries last until the next call of topic_table_add. */
topic_entry *topic_table_find(const topic_table *table, const char *name);
topic_entry *topic_table_find_id(const topic_table *table, uint16_t id);

/* Finds the name, or gives it an id. */
topic_entry *topic_table_add(topic_table *table, const char *name);

/* For a client that may have restarted. */
void topic_table_mark_unknown(topic_table *table);

#endif
