/* The topics of one broker, in two bounded tables. The baseline has those that have proved to last,
 * and loses one only after a month of silence. Newcomers have what room it leaves, and
 * some of their own, and push out only other newcomers. */
#ifndef TRAFFIC_ATLAS_H
#define TRAFFIC_ATLAS_H

#include <glib.h>

#include "services/anomalyd/topics/baseline.h"
#include "services/anomalyd/traffic/backlog.h"
#include "services/anomalyd/traffic/meter.h"
#include "services/anomalyd/traffic/rhythm.h"

enum { ATLAS_NEWCOMER_ROOM = 16384, ATLAS_HISTORY = 32, ATLAS_KEY_SIZE = 16 };

typedef struct atlas_topic atlas_topic;

/* Topics whose names have something in common. It lasts as long as any of them. */
typedef struct {
    uint64_t key;
    uint32_t members;

    GQueue suspects;     /* the members that could be half of a channel, the latest first */
    atlas_topic *latest; /* among spellings of one name: which was used last; or NULL */
    uint32_t switches;   /* bit n: the spelling changed n messages ago */

    uint32_t established; /* among topics with one last level: how many are in the baseline */
    uint32_t added;       /* and how many were new in this minute */
    int64_t minute;
} atlas_family;

typedef enum {
    KIN_SPELLING, /* the same but for case */
    KIN_STEM,     /* and but for the id: dev/relay/0, dev/relay_1 and dev/relay */
    KIN_LEAF,     /* the same last level */
    KIN_COUNT,
} atlas_kin;

struct atlas_topic {
    uint64_t key;
    GList place;
    bool established;
    bool tainted; /* it looks counterfeit, or first came in a flood of new topics */
    int64_t first_us, last_us;
    uint32_t sender; /* a hash of the latest; 0 if unknown */
    atlas_family *families[KIN_COUNT];

    meter messages, bytes;
    backlog account;

    GList suspicions[KIN_LEAF]; /* `data` is set while it is in that family's suspects */
    uint32_t suspected_for;     /* more messages */
    rhythm pace;
    uint64_t seen; /* by this process */
    int64_t history_us[ATLAS_HISTORY];
    char name[];
};

typedef struct {
    uint8_t hash_key[ATLAS_KEY_SIZE]; /* secret, so that names cannot be chosen to collide */
    GHashTable *topics, *families;
    GQueue baseline, newcomers; /* the latest heard first */
    topic_baseline *names;      /* of the baseline */
    size_t baseline_room, room; /* the second is for both tables */
    uint64_t forgotten;
} atlas;

void atlas_init(atlas *known, size_t max_topics);
void atlas_clear(atlas *known);

uint64_t atlas_hash(const atlas *known, const char *text);

/* NULL if it is in neither table. */
atlas_topic *atlas_find(const atlas *known, const char *name);

/* As a newcomer. Others may be freed to make room. */
atlas_topic *atlas_add(atlas *known, const char *name, int64_t now_us);

/* Moves a newcomer to the baseline, if that has room. */
bool atlas_establish(atlas *known, atlas_topic *topic, int64_t now_us);

/* Notes the time of a message. */
void atlas_touch(atlas *known, atlas_topic *topic, int64_t now_us);

/* How many times it remembers, and the time of the message that came `back` before the latest. */
static inline size_t atlas_depth(const atlas_topic *topic)
{
    return (size_t)MIN(topic->seen, ATLAS_HISTORY);
}

static inline int64_t atlas_time(const atlas_topic *topic, size_t back)
{
    return topic->history_us[(topic->seen - 1 - back) % ATLAS_HISTORY];
}

#endif
