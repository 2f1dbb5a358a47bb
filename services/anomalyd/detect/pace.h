/* When a series' readings arrive: what is a repeat, a long gap, or silence. */
#ifndef DETECT_PACE_H
#define DETECT_PACE_H

#include "services/anomalyd/detect/profile.h"

typedef struct {
    double count;
    double taken_ms;    /* when the last reading was taken, by the device's account */
    double interval_ms; /* about the median time between readings */
    double heard_ms;    /* when the field was last in a message, with a reading or without */
    double longest_ms;  /* between such messages, fading */
    double missing, most_missing; /* messages in a row without a reading: now, and as a habit */
} pace;

/* The field was in a message sent at `time_ms`. */
void pace_hear(pace *timing, int64_t time_ms, bool has_reading, bool learning);

/* Whether a reading comes so hard on the last that, if equal, it is the same one sent again. */
bool pace_is_hasty(const pace *timing, int64_t time_ms);

/* Notes a reading, and returns the time since the last one over the usual time. */
double pace_take(pace *timing, int64_t time_ms);

/* When the field will count as silent. */
int64_t pace_deadline(const pace *timing);

bool pace_is_unavailable(const pace *timing, bool learning);

#endif
