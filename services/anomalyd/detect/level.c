#include "services/anomalyd/detect/level.h"

/* A control chart: a short average is compared with a baseline, in units of how far the two usually
 * differ. The baseline runs a little behind and stands still during a fault, so that it does not
 * chase one. A second comparison, with the long-run mean, catches a creep too slow for the first.
 */

enum { SMOOTHING = 8, BASELINE_MEMORY = 400, BASELINE_DELAY = 16, SETTLING = 32 };

void level_learn(level *track, const profile *signal, bool trusted)
{
    double value = profile_at(signal, 0);
    follow(&track->smooth, value, track->count == 0 ? 1 : SMOOTHING);
    track->calm = trusted && !level_is_displaced(track) ? track->calm + 1 : 0;
    if (track->count == 0)
        track->baseline = value;
    else if (track->calm < BASELINE_DELAY)
        return;
    track->count++;
    double strayed =
        square(profile_mean(signal, -BASELINE_DELAY - 5, -BASELINE_DELAY + 6) - track->baseline);
    if (track->count > 100)
        strayed = MIN(strayed, 9 * track->variance + square(profile_grain(signal) / 4));
    follow(&track->baseline, profile_at(signal, -BASELINE_DELAY - 6),
           MIN(track->count, BASELINE_MEMORY));
    follow(&track->variance, strayed, MIN(track->count, PROFILE_MEMORY));
}

/* The square of the distance from the baseline that is a fault. */
static double limit_squared(const level *track, const profile *signal)
{
    double of_noise = signal->usual.change_squared[SPAN_STEP] / 2 / (2 * SMOOTHING - 1);
    double limit = square(4.5) * MAX(track->variance, of_noise);
    /* A sensor that seldom moves may come to rest one step away. */
    return signal->usual.moving < 0.15 ? MAX(limit, square(1.5 * profile_grain(signal))) : limit;
}

static double level_ahead(const profile *signal)
{
    return profile_mean(signal, 1, PROFILE_LOOKAHEAD);
}

static bool has_left(const level *track, const profile *signal, double centre, double limit)
{
    double distance = track->smooth - centre;
    return square(distance) > limit &&
           (profile_mean(signal, PROFILE_LOOKAHEAD - 1, PROFILE_LOOKAHEAD) - centre) * distance >
               1 * limit;
}

finding level_judge(const level *track, const profile *signal)
{
    double steadiness = profile_steadiness(signal);
    if (level_is_displaced(track) || track->calm < 0 || steadiness < 0.35)
        return (finding){0};
    double limit = limit_squared(track, signal);
    if (has_left(track, signal, track->baseline, limit)) {
        double sudden = level_ahead(signal) - profile_mean(signal, -24, -13);
        bool shifted = sudden / (level_ahead(signal) - track->baseline) > 0.7;
        return (finding){shifted ? CAUSE_LEVEL_SHIFT : CAUSE_LEVEL_CREEP, 0.8};
    }
    limit += 16 * signal->usual.change_squared[SPAN_LONG] / 2 / steadiness;
    if (has_left(track, signal, signal->usual.mean, limit))
        return (finding){CAUSE_LEVEL_CREEP, 0.7};
    return (finding){0};
}

static double origin_of(const level *track, const profile *signal, fault_cause cause)
{
    if (cause == CAUSE_JUMP)
        return profile_steadiness(signal) > 0.5 ? track->baseline : profile_at(signal, -1);
    if (cause == CAUSE_RAMP)
        return profile_mean(signal, -40, -33);
    bool near_baseline = square(track->smooth - track->baseline) <= limit_squared(track, signal);
    return near_baseline ? signal->usual.mean : track->baseline;
}

void level_displace(level *track, const profile *signal, fault_cause cause)
{
    fault_kind kind = cause_kind(cause);
    if (level_is_displaced(track) || cause == CAUSE_COUNTER_JUMP ||
        (kind != FAULT_OFFSET && kind != FAULT_DRIFT))
        return;
    double ahead = level_ahead(signal), step = profile_step(signal, 0);
    if (cause == CAUSE_RAMP && square(ahead - profile_mean(signal, -64, -57)) < square(step / 2))
        return; /* the drift was seen only as it ended */
    track->origin = origin_of(track, signal, cause);
    track->smooth = ahead;
    track->size = ahead - track->origin;
    track->first_size = track->size;
    track->age = 0;
    track->is_drift = cause != CAUSE_JUMP;
}

static bool step_reverses(const profile *signal, double size)
{
    double step = -profile_step(signal, 0) / size;
    double lasting = (profile_mean(signal, -4, -1) - level_ahead(signal)) / size;
    return step > 0.6 && step < 1.6 && lasting > 0.6 && lasting < 1.6;
}

bool level_is_undone(level *track, const profile *signal, fault_cause cause)
{
    if (track->forgotten == 0)
        return false;
    double taken_back = (track->baseline - level_ahead(signal)) / track->forgotten;
    bool gradual = cause == CAUSE_LEVEL_SHIFT || cause == CAUSE_LEVEL_CREEP;
    if (gradual ? taken_back < 0.3 || taken_back > 1.6 : !step_reverses(signal, track->forgotten))
        return false;
    track->forgotten = 0;
    return true;
}

void level_accept(level *track, profile *signal, double value)
{
    if (profile_steadiness(signal) >= 0.35)
        signal->usual.mean = value;
    track->smooth = track->baseline = value;
    track->size = 0;
}

/* How far the signal might have wandered by itself since the displacement began, as a random walk
 * would. Past that point an offset can no longer be told from honest movement. */
static double wander_squared(const level *track, const profile *signal)
{
    const double *changes = signal->usual.change_squared;
    double per_long_span =
        MAX(changes[SPAN_LONG] - 2 * changes[SPAN_STEP], 0) + 0.002 * changes[SPAN_STEP];
    double spans = track->age / 64;
    return square(3) * per_long_span *
           (track->is_drift > 0 && profile_steadiness(signal) < 0.35 ? square(spans) : spans);
}

bool level_settles(level *track, profile *signal, fault_ending *ending)
{
    double left = (track->smooth - track->origin) / track->size;
    if (left > 1)
        track->size *= left;
    track->age++;
    *ending = ENDING_RECOVERED;
    double step = track->is_drift > 0 ? track->size : track->first_size;
    if (square(step) > 25 * profile_change_squared(signal, SPAN_STEP) &&
        step_reverses(signal, step)) {
        track->forgotten = 0;
        level_accept(track, signal, level_ahead(signal));
        return true;
    }
    double distance = square(track->smooth - track->origin);
    bool back = left < 0.15 || (left < 0.5 && distance < 0.25 * limit_squared(track, signal) &&
                                profile_steadiness(signal) >= 0.35);
    if (!back && (track->age < 64 || distance > wander_squared(track, signal)))
        return false;
    *ending = back ? ENDING_RECOVERED : ENDING_ACCEPTED;
    track->forgotten = step;
    level_accept(track, signal, level_ahead(signal));
    return true;
}
