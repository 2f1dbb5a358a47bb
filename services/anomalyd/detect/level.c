#include "services/anomalyd/detect/level.h"

/* A control chart: a short average is compared with a baseline, in units of how far the two usually
 * differ. The baseline runs a little behind and stands still during a fault, so that it does not
 * chase one. A second comparison, with the long-run mean, catches a creep too slow for that. */

enum { SMOOTHING = 8, BASELINE_MEMORY = 400, BASELINE_DELAY = 22, AVERAGED = 12 };

static const double limit_deviations = 4.5, creep_deviations = 4, least_steadiness = 0.35;

void level_learn(level *track, const profile *signal, bool trusted)
{
    follow(&track->smooth, profile_at(signal, 0), track->count == 0 ? 1 : SMOOTHING);
    track->calm = trusted ? track->calm + 1 : 0;
    if (track->count == 0)
        track->baseline = track->smooth;
    else if (track->calm < BASELINE_DELAY)
        return;
    track->count++;
    double strayed = square(profile_mean(signal, 1 - BASELINE_DELAY, AVERAGED - BASELINE_DELAY) -
                            track->baseline);
    if (track->count > 100) /* from here on, three deviations at most */
        strayed = MIN(strayed, 9 * track->variance + square(profile_grain(signal) / 4));
    follow(&track->variance, strayed, CLAMP(track->count, 1, PROFILE_MEMORY));
    track->weight = CLAMP(track->weight + 1, 1, BASELINE_MEMORY);
    double pull = profile_at(signal, -BASELINE_DELAY) - track->baseline;
    double most = square(4) * MAX(track->variance, profile_change_squared(signal, SPAN_STEP));
    if (square(pull) > most) /* or a burst would leave the quiet level looking displaced */
        pull = copysign(sqrt(most), pull);
    track->baseline += pull / track->weight;
}

bool level_is_kept(const profile *signal)
{
    return profile_steadiness(signal) >= least_steadiness;
}

double level_limit_squared(const level *track, const profile *signal)
{
    const double smoothed = 2 * SMOOTHING - 1; /* readings that the short average is worth */
    double of_noise = signal->usual.change_squared[SPAN_STEP] / 2 / smoothed;
    double doubt = 1 + smoothed / (track->weight + 1); /* in a baseline that is new */
    double limit = square(limit_deviations) * MAX(track->variance, of_noise) * doubt;
    /* A sensor that seldom moves may come to rest one step away. */
    return signal->usual.moving < 0.15 ? MAX(limit, square(1.5 * profile_grain(signal))) : limit;
}

/* The newest readings must agree, and so must the median, or a passing burst would count. */
static bool has_left(const level *track, const profile *signal, double centre, double limit)
{
    double distance = track->smooth - centre;
    double newest = profile_mean(signal, PROFILE_LOOKAHEAD - 1, PROFILE_LOOKAHEAD) - centre;
    return square(distance) > limit && newest * distance > limit &&
           (profile_median(signal, 2 * SMOOTHING - 1) - centre) * distance > 0.7 * square(distance);
}

/* Fits a step and a ramp by least squares, starting at each recent reading, and compares the best.
 */
static bool fits_a_step(const level *track, const profile *signal)
{
    double sum = 0, ramp_sum = 0, ramp_squares = 0, best_step = 0, best_ramp = 0;
    for (int length = 1; length <= PROFILE_LONG_SPAN; length++) {
        sum += profile_at(signal, PROFILE_LOOKAHEAD + 1 - length) - track->baseline;
        ramp_sum += sum;
        ramp_squares += square(length);
        if (length <= PROFILE_LONG_SPAN / 2) /* an older step would have been noticed sooner */
            best_step = MAX(best_step, square(sum) / length);
        best_ramp = MAX(best_ramp, square(ramp_sum) / ramp_squares);
    }
    return best_step > best_ramp;
}

finding level_judge(const level *track, const profile *signal)
{
    if (!level_is_kept(signal))
        return (finding){0};
    double limit = level_limit_squared(track, signal);
    if (has_left(track, signal, track->baseline, limit))
        return (finding){fits_a_step(track, signal) ? CAUSE_LEVEL_SHIFT : CAUSE_LEVEL_CREEP, 0.8};
    double spread_squared = signal->usual.change_squared[SPAN_LONG] / 2;
    limit += square(creep_deviations) * spread_squared / profile_steadiness(signal);
    return has_left(track, signal, signal->usual.mean, limit) ? (finding){CAUSE_LEVEL_CREEP, 0.7}
                                                              : (finding){0};
}

void level_accept(level *track, profile *signal, double value)
{
    if (level_is_kept(signal))
        signal->usual.mean = value;
    track->smooth = track->baseline = value;
    track->weight = SMOOTHING;
    track->calm = 0;
}
