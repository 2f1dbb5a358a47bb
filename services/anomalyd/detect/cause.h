/* Why an incident opened and why it closed, and how to say so. */
#ifndef DETECT_CAUSE_H
#define DETECT_CAUSE_H

#include "services/anomalyd/detect/monitor.h"

/* These numbers are saved. */
typedef enum {
    CAUSE_NONE,
    CAUSE_STUCK, /* this and the next five are in the order of their fault_kind */
    CAUSE_JUMP,
    CAUSE_RAMP,
    CAUSE_NOISE,
    CAUSE_OUTLIER,
    CAUSE_SPIKE,
    CAUSE_LEVEL_SHIFT,
    CAUSE_LEVEL_CREEP,
    CAUSE_COUNTER_JUMP,
    CAUSE_RELATION,
    CAUSE_RANGE,
    CAUSE_TIME_OF_DAY,
    CAUSE_TIME_OF_WEEK,
    CAUSE_ACTIVITY,
    CAUSE_MODEL,
    CAUSE_NO_MESSAGES,
    CAUSE_UNAVAILABLE,
    CAUSE_SERIES_LIMIT,
    CAUSE_COUNT,
} fault_cause;

typedef enum {
    ENDING_RECOVERED,
    ENDING_ACCEPTED,
    ENDING_RELEARNT,
    ENDING_FORGOTTEN,
    ENDING_COUNT
} fault_ending;

/* What a detector makes of one reading. */
typedef struct {
    fault_cause cause;
    double score;
} finding;

/* `kind` is from FAULT_STUCK to FAULT_SPIKE. */
static inline fault_cause cause_of_kind(fault_kind kind)
{
    return (fault_cause)(CAUSE_STUCK + kind);
}

static inline bool cause_moves_level(fault_cause cause)
{
    return cause == CAUSE_JUMP || cause == CAUSE_RAMP || cause == CAUSE_LEVEL_SHIFT ||
           cause == CAUSE_LEVEL_CREEP;
}

fault_kind cause_kind(fault_cause cause);

/* The start of a sentence, without a full stop. */
const char *cause_words(fault_cause cause);

#endif
