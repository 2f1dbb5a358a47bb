/* Three narrow things that a series does: hold a value, count upwards, and jump on a timetable. */
#ifndef DETECT_HABITS_H
#define DETECT_HABITS_H

#include "services/anomalyd/detect/cause.h"
#include "services/anomalyd/detect/profile.h"

typedef struct {
    double length;  /* of the current run of equal readings */
    double longest; /* healthy run, fading */
    double rest[2]; /* a low and a high extreme at which it has idled: darkness, saturation */
} runs;

/* Takes in the judged reading, and says whether the series is stuck. */
finding runs_judge(runs *held, const profile *signal, bool learning);

typedef struct {
    double rises, falls;  /* fading counts of steps */
    double largest_rise;  /* fading */
    double glitch_length; /* readings left of a glitch that has been reported */
} counter;

bool counter_is_one(const counter *meter);

/* Takes in the judged reading. The finding means something only if the series is a counter. */
finding counter_judge(counter *meter, const profile *signal, double wait);

enum { TIMETABLE_ENTRIES = 8 };

typedef struct {
    struct {
        double time_ms, size;
    } jumps[TIMETABLE_ENTRIES]; /* newest first */
} timetable;

/* Notes a lasting jump, and says whether one like it came at this time on an earlier day. */
bool timetable_expects(timetable *known, int64_t time_ms, double size);

#endif
