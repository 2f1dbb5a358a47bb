/* The incidents that a watch has open, and the words in which it tells of them. */
#ifndef TRAFFIC_FINDING_H
#define TRAFFIC_FINDING_H

#include "services/anomalyd/traffic/tally.h"
#include "services/anomalyd/traffic/watch.h"

typedef enum { FLOOD_BY_RATE, FLOOD_BY_SIZE, FLOOD_BY_TOPICS, FLOOD_MEASURES } flood_measure;

/* What has been seen of something suspicious, before and after it becomes an incident. */
typedef struct {
    tally topics, senders;
    tally notes; /* the reasons for refusals */
    uint64_t messages;
    int64_t began_us, last_us;
} evidence;

void evidence_add(evidence *seen, int64_t now_us, const char *topic, const char *sender,
                  uint64_t count);
void evidence_clear(evidence *seen);

typedef struct {
    uint64_t key; /* of what it is about */
    uint64_t id;
    traffic_kind kind;
    flood_measure measure;
    double rate, usual; /* in a second: the measure, or a channel's bits */
    evidence seen;
    char *detail; /* why a topic looks counterfeit; or NULL */
    int64_t opened_us;
    int64_t set_back_us; /* the book's, when it opened */
    int64_t patience_us; /* it closes after this long without evidence */
} finding;

typedef struct {
    const traffic_options *options;
    GHashTable *open;
    uint32_t counts[TRAFFIC_KIND_COUNT];
    uint64_t withheld;
    int64_t set_back_us; /* how far the watch's time is ahead of its caller's */
} findings;

void findings_init(findings *book, const traffic_options *options);
void findings_clear(findings *book);

finding *findings_find(const findings *book, uint64_t key);

/* False, and counted as withheld, if too many of that kind are open. */
bool findings_admit(findings *book, traffic_kind kind);

/* Keeps a copy of `draft`, taking over what it owns; or returns NULL if too many of its kind are
 * open. findings_open also gives it an id and announces it. */
finding *findings_keep(findings *book, finding *draft);
finding *findings_open(findings *book, finding *draft, int64_t now_us);

void findings_close_quiet(findings *book, int64_t now_us);

#endif
