/* What the parts of a watch share. */
#ifndef TRAFFIC_WATCH_PRIVATE_H
#define TRAFFIC_WATCH_PRIVATE_H

#include "services/anomalyd/topics/synonyms.h"
#include "services/anomalyd/traffic/atlas.h"
#include "services/anomalyd/traffic/finding.h"

#define WATCH_LATEST_US (INT64_C(1) << 60) /* so that no sum of times overflows */

typedef struct {
    meter totals[FLOOD_MEASURES]; /* of the whole broker */
    evidence suspects;
    uint64_t latest; /* the key of the latest incident */
} flood_watch;

typedef struct {
    double level;
    int64_t added_us;
    evidence suspects;
} burst_watch;

enum { NOVELTY_WINDOW = 12 };

/* The latest ways in which new names left the known ones. */
typedef struct {
    struct {
        uint64_t branch;
        bool is_garbled;
    } latest[NOVELTY_WINDOW];
    size_t count;
} novelty_watch;

struct traffic_watch {
    traffic_options options;
    atlas known;
    findings book;
    flood_watch floods;
    burst_watch refused_frames, denied_joins;
    novelty_watch novelties;
    int64_t searched_us; /* the time up to which the budget for finding twins is spent */
    bool knows_names;    /* well enough to call one counterfeit */
    synonyms *thesaurus; /* NULL until it is needed */
    size_t thesaurus_names;
    uint64_t latest_counterfeit; /* the key of its incident */
    uint64_t messages;
    int64_t first_us, now_us, swept_us;
};

static inline bool watch_is_learning(const traffic_watch *watch)
{
    return watch->now_us - watch->first_us < watch->options.learn_seconds * SECOND_US;
}

/* Call it before the message is noted in its topic. True if it came out of a backlog. */
bool floods_judge(traffic_watch *watch, atlas_topic *topic, const traffic_sighting *message,
                  bool is_new);

/* Call it afterwards. */
void channels_judge(traffic_watch *watch, atlas_topic *topic, const char *sender, bool is_hurried);

/* For a new topic. True if it is one. */
bool counterfeits_judge(traffic_watch *watch, const atlas_topic *topic, const char *sender);

#endif
