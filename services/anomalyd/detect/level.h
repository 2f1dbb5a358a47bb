/* Notices when a steady signal leaves its level, and follows any offset or drift to its end. */
#ifndef DETECT_LEVEL_H
#define DETECT_LEVEL_H

#include "services/anomalyd/detect/cause.h"
#include "services/anomalyd/detect/profile.h"

typedef struct {
    double count;
    double smooth;             /* the last few readings */
    double baseline, variance; /* the level of a while ago, and how far `smooth` strays from it */
    double calm;               /* readings since the baseline was last in doubt */
    double origin, size, age;  /* of the displacement under way; a size of 0 means none */
    double first_size;
    double is_drift;  /* 1 if it began gradually */
    double forgotten; /* the size of the last one, if its end was not seen as a step */
} level;

static inline bool level_is_displaced(const level *track)
{
    return track->size != 0;
}

/* Takes in the judged reading. */
void level_learn(level *track, const profile *signal, bool trusted);

finding level_judge(const level *track, const profile *signal);

/* Starts to follow the displacement that `cause` reports, if it reports one. */
void level_displace(level *track, const profile *signal, fault_cause cause);

/* Whether the displacement ends with the judged reading, and how. */
bool level_settles(level *track, profile *signal, fault_ending *ending);

/* Whether the change that `cause` reports merely takes back an earlier displacement. True once. */
bool level_is_undone(level *track, const profile *signal, fault_cause cause);

/* Takes `value` as the right level from now on. */
void level_accept(level *track, profile *signal, double value);

#endif
