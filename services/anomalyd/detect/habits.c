#include "services/anomalyd/detect/habits.h"

#include <string.h>

enum { SHORTEST_STUCK = 10 };

static const double fading = 1 - 1.0 / (10 * PROFILE_MEMORY);

/* Somewhat beyond the longest healthy run, and further while few have been seen. */
static double run_limit(const runs *held, const profile *signal)
{
    double inexperience = 300 / (signal->usual.learnt + 100);
    return SHORTEST_STUCK + held->longest * (1.3 + inexperience);
}

static bool is_near(const profile *signal, double value, double other)
{
    return fabs(value - other) <= (signal->usual.highest - signal->usual.lowest) / 100;
}

static bool is_extreme(const profile *signal, double value)
{
    return is_near(signal, MAX(value, signal->usual.lowest), signal->usual.lowest) ||
           is_near(signal, MIN(value, signal->usual.highest), signal->usual.highest);
}

static bool idles_at(const runs *held, const profile *signal, double value)
{
    return is_near(signal, value, held->rest[value > signal->usual.mean]) &&
           is_extreme(signal, value);
}

static void end_run(runs *held, const profile *signal, bool learning)
{
    double value = profile_at(signal, -1);
    /* A sensor that rests most of the time, and moved on by itself, was only resting longer. */
    bool healthy =
        learning || held->length <= run_limit(held, signal) || signal->usual.moving < 0.25;
    if (idles_at(held, signal, value) ||
        (is_extreme(signal, value) && held->length > 3 * run_limit(held, signal)))
        held->rest[value > signal->usual.mean] = value;
    else if (healthy)
        held->longest = MAX(held->longest, held->length);
    else /* give way slowly, in case such runs turn out to be a habit */
        held->longest *= 1.01;
}

finding runs_judge(runs *held, const profile *signal, bool learning)
{
    double value = profile_at(signal, 0);
    held->longest *= fading;
    if (value != profile_at(signal, -1)) {
        if (held->length > MIN(held->longest, SHORTEST_STUCK))
            end_run(held, signal, learning);
        held->length = 0;
    }
    if (++held->length < SHORTEST_STUCK)
        return (finding){0};
    bool is_setting = signal->usual.moving < 0.03 || signal->usual.between == 0;
    if (idles_at(held, signal, value) || is_setting || held->length <= run_limit(held, signal))
        return (finding){0};
    return (finding){CAUSE_STUCK, 0.9};
}

/* Resets and wrap-arounds are falls too, so a few are allowed. */
bool counter_is_one(const counter *meter)
{
    return meter->rises >= 8 && meter->rises >= 20 * meter->falls;
}

/* How many readings pass before the counter carries on from where it was; 0 if it does not. */
static int glitch_length(const profile *signal, double leap)
{
    for (int position = 1; position <= PROFILE_LOOKAHEAD; position++) {
        double change = profile_at(signal, position) - profile_at(signal, -1);
        if (change >= 0 && change < fabs(leap) / 2)
            return position;
    }
    return 0;
}

finding counter_judge(counter *meter, const profile *signal, double wait)
{
    double step = profile_step(signal, 0);
    if (meter->glitch_length > 0) {
        meter->glitch_length--;
        return (finding){0};
    }
    bool leaps = counter_is_one(meter) && fabs(step) > 20 * meter->largest_rise * MAX(wait, 1);
    int length = leaps ? glitch_length(signal, step) : 0;
    if (length > 0) {
        meter->glitch_length = length;
        return (finding){length == 1 ? CAUSE_OUTLIER : CAUSE_SPIKE, 0.9};
    }
    if (step != 0) {
        meter->rises = meter->rises * (1 - 1.0 / 256) + (step > 0);
        meter->falls = meter->falls * (1 - 1.0 / 256) + (step < 0);
        meter->largest_rise = MAX(meter->largest_rise * fading, step / MAX(wait, 1));
    }
    bool is_reset = step < 0 && profile_at(signal, 0) < profile_at(signal, -1) / 10;
    return leaps && !is_reset ? (finding){CAUSE_COUNTER_JUMP, 0.9} : (finding){0};
}

bool timetable_expects(timetable *known, int64_t time_ms, double size)
{
    const double day_ms = 86400e3, tolerance_ms = 600e3;
    bool expected = false;
    for (size_t index = 0; index < TIMETABLE_ENTRIES; index++) {
        double since_ms = (double)time_ms - known->jumps[index].time_ms;
        double ratio = known->jumps[index].size / size;
        expected |= since_ms > day_ms / 2 && since_ms < 8 * day_ms && ratio > 0.4 && ratio < 2.5 &&
                    fabs(remainder(since_ms, day_ms)) <= tolerance_ms;
    }
    memmove(known->jumps + 1, known->jumps, sizeof known->jumps - sizeof *known->jumps);
    known->jumps[0].time_ms = (double)time_ms;
    known->jumps[0].size = size;
    return expected;
}
