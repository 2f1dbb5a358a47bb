#include "services/anomalyd/detect/displacement.h"

static double origin_of(const level *track, const profile *signal, fault_cause cause)
{
    if (cause == CAUSE_JUMP)
        return profile_steadiness(signal) > 0.5 ? track->baseline : profile_at(signal, -1);
    if (cause == CAUSE_RAMP)
        return profile_mean(signal, -40, -33);
    bool baseline_followed =
        square(track->smooth - track->baseline) <= level_limit_squared(track, signal);
    return baseline_followed ? signal->usual.mean : track->baseline;
}

void displacement_start(displacement *shift, level *track, const profile *signal, fault_cause cause)
{
    if (displacement_is_active(shift) || !cause_moves_level(cause))
        return;
    double ahead = profile_ahead(signal), step = profile_step(signal, 0);
    if (square(ahead - profile_median(signal, PROFILE_HISTORY)) < square(step / 3))
        return; /* this is the fall back from a drift or a burst that went unnoticed */
    shift->origin = origin_of(track, signal, cause);
    shift->size = shift->first_size = ahead - shift->origin;
    shift->sudden = cause == CAUSE_JUMP;
    shift->age = 0;
    track->smooth = ahead;
}

static bool is_about(double value, double expected)
{
    return value / expected > 0.6 && value / expected < 1.6;
}

static bool step_reverses(const profile *signal, double size)
{
    return square(size) > 25 * profile_change_squared(signal, SPAN_STEP) &&
           is_about(-profile_step(signal, 0), size) &&
           is_about(profile_mean(signal, -4, -1) - profile_ahead(signal), size);
}

static bool is_back(const displacement *shift, const level *track, const profile *signal)
{
    if ((track->smooth - shift->origin) / shift->size > 0.5)
        return false;
    double distance = profile_mean(signal, -14, PROFILE_LOOKAHEAD) - shift->origin;
    if (distance / shift->size < 0.15)
        return true;
    /* A small displacement needs time to show whether it is growing. */
    return level_is_kept(signal) && shift->age > 2 * PROFILE_LONG_SPAN &&
           square(2 * distance) < level_limit_squared(track, signal);
}

/* Past the distance that the signal might have covered by itself, a displacement can no longer be
 * told from honest movement. That distance grows as a random walk's does, or in proportion to time
 * for a trend in a wandering signal. A steady signal hardly moves, so its offsets stay open. */
static bool could_have_wandered(const displacement *shift, const level *track,
                                const profile *signal)
{
    const double *changes = signal->usual.change_squared;
    double spans = shift->age / PROFILE_LONG_SPAN;
    double per_span = MAX(changes[SPAN_LONG] - 2 * changes[SPAN_STEP], changes[SPAN_STEP] / 500);
    double growth = shift->sudden > 0 || level_is_kept(signal) ? spans : square(2 * spans);
    return spans >= 1 && square(track->smooth - shift->origin) <= square(3) * per_span * growth;
}

bool displacement_ends(displacement *shift, const level *track, const profile *signal,
                       fault_ending *ending)
{
    double distance = track->smooth - shift->origin;
    if (distance / shift->size > 1)
        shift->size = distance;
    shift->age++;
    double size = shift->sudden > 0 ? shift->first_size : shift->size;
    bool reversed = step_reverses(signal, size);
    bool recovered = reversed || is_back(shift, track, signal);
    if (!recovered && !could_have_wandered(shift, track, signal))
        return false;
    *ending = recovered ? ENDING_RECOVERED : ENDING_ACCEPTED;
    /* A wandering signal may be back at its old level with the offset still in it. */
    shift->standing = reversed || (recovered && profile_steadiness(signal) > 0.5) ? 0 : size;
    shift->size = 0;
    return true;
}

bool displacement_is_undone(displacement *shift, const level *track, const profile *signal,
                            fault_cause cause)
{
    if (shift->standing == 0)
        return false;
    double taken_back = (track->baseline - profile_ahead(signal)) / shift->standing;
    bool gradual = cause == CAUSE_LEVEL_SHIFT || cause == CAUSE_LEVEL_CREEP;
    bool undone =
        gradual ? taken_back > 0.3 && taken_back < 1.6 : step_reverses(signal, shift->standing);
    if (undone)
        shift->standing = 0;
    return undone;
}
