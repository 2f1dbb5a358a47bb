/* The topic names that one broker is known to carry, and how well a new name fits among them.
 *
 * Only topic_baseline_learn makes it grow, and nothing is ever evicted, so a flood of new names can
 * neither exhaust memory nor displace what was learnt. Not thread-safe. */
#ifndef TOPICS_BASELINE_H
#define TOPICS_BASELINE_H

#include <glib.h>
#include <stdint.h>

#include "services/anomalyd/topics/yardstick.h"

enum { TOPIC_BASELINE_LEAST = 10 }; /* names that it needs before it calls one counterfeit */

typedef struct topic_baseline topic_baseline;

/* Holds up to `capacity` names, or fewer if they would take more than 4 KiB each. */
topic_baseline *topic_baseline_new(size_t capacity);
void topic_baseline_free(topic_baseline *baseline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(topic_baseline, topic_baseline_free)

/* False if there is no room, or the name is longer than FERRULE_MAX_TOPIC. Learning a name again
 * changes nothing. */
bool topic_baseline_learn(topic_baseline *baseline, const char *topic);

/* Undoes topic_baseline_learn. */
void topic_baseline_forget(topic_baseline *baseline, const char *topic);

bool topic_baseline_knows(const topic_baseline *baseline, const char *topic);
size_t topic_baseline_count(const topic_baseline *baseline);

/* The names, in order. They belong to the baseline; the array is the caller's. */
GPtrArray *topic_baseline_names(const topic_baseline *baseline);

typedef enum {
    FIT_KNOWN,
    FIT_SIBLING,      /* a known name with another number, id or device's name */
    FIT_SYNONYM,      /* see synonyms.h */
    FIT_PLAUSIBLE,    /* new, and made as this broker's names are */
    FIT_UNDETERMINED, /* too few names are known */
    /* The rest are suspect. */
    FIT_UNFAMILIAR,  /* well formed but like nothing here, as a new make of device would be */
    FIT_COUNTERFEIT, /* a garbled copy of this broker's names, or encoded data */
    FIT_CASE_TWIN,   /* a known name in other letter case */
} topic_fit;

static inline bool topic_fit_is_suspect(topic_fit fit)
{
    return fit >= FIT_UNFAMILIAR;
}

/* "case-twin" */
const char *topic_fit_name(topic_fit fit);

typedef struct {
    topic_fit fit;
    double score;       /* from 0 to 1; suspect from 0.5 */
    const char *reason; /* static text for a person, which never quotes the name */
    size_t level;       /* the one that the reason is about, from 1; or 0 */
} topic_verdict;

/* Takes microseconds, however many names are known. `topic` may hold any bytes. */
topic_verdict topic_baseline_judge(const topic_baseline *baseline, const char *topic);

/* A key for its levels up to the first that no known name has there, with numbers and ids blanked.
 * The topics of one new device have the same. */
uint64_t topic_baseline_branch(const topic_baseline *baseline, const char *topic);

/* Whether to raise an incident for it. Honest names are seldom suspect, and next to never this. */
bool topic_verdict_is_certain(const topic_verdict *verdict);

/* The paper's measures, and the nearest known name. It lasts until the next call. It is built
 * afresh when a sixteenth of the names have changed, so it may lack the newest. */
yardstick *topic_baseline_yardstick(topic_baseline *baseline);

#endif
