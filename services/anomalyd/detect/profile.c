#include "services/anomalyd/detect/profile.h"

#include <string.h>

#include "services/anomalyd/lab/features.h"

/* Once a few readings are known, no single one counts for more than this many deviations. */
static const double influence_limit = 6;
static const double record_fading = 1 - 1.0 / (2 * PROFILE_MEMORY);

double profile_mean(const profile *signal, int first, int last)
{
    double sum = 0;
    for (int position = first; position <= last; position++)
        sum += profile_at(signal, position);
    return sum / (last - first + 1);
}

double profile_median(const profile *signal, int count)
{
    double newest = profile_at(signal, PROFILE_LOOKAHEAD);
    float recent[PROFILE_HISTORY], sorted[PROFILE_HISTORY];
    for (int age = 0; age < count; age++)
        recent[age] =
            (float)CLAMP(profile_at(signal, PROFILE_LOOKAHEAD - age) - newest, -1e38, 1e38);
    features_sort(recent, (size_t)count, sorted);
    return newest + ((double)sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

bool profile_is_switching(const profile *signal)
{
    const profile_statistics *usual = &signal->usual;
    double value = profile_at(signal, 0);
    return usual->between == 0 && (value == usual->lowest || value == usual->highest);
}

bool profile_push(profile *signal, double value)
{
    if (signal->count == PROFILE_SETTLING) {
        for (size_t index = 0; index < PROFILE_HISTORY; index++)
            signal->readings[index] = value;
        signal->usual.mean = signal->usual.lowest = signal->usual.highest = value;
    }
    signal->readings[signal->count++ % PROFILE_HISTORY] = value;
    return signal->count > PROFILE_SETTLING + PROFILE_LOOKAHEAD;
}

void profile_shift(profile *signal, double change)
{
    for (size_t index = 0; index < PROFILE_HISTORY; index++)
        signal->readings[index] += change;
}

/* A float's exponent and first fraction bit are twice its logarithm, near enough. */
static int half_octave(double size)
{
    float narrow = (float)MIN(size, 1e38);
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return (int)(bits >> 22);
}

static int bin_of(const profile *signal, double size)
{
    double bin = half_octave(size) - signal->usual.first_bin;
    return (int)CLAMP(bin, 0, PROFILE_BINS - 1);
}

static void count_step(profile *signal, double size)
{
    profile_statistics *usual = &signal->usual;
    if (size > 0 && usual->first_bin == 0)
        usual->first_bin = half_octave(size) - PROFILE_BINS / 2.0;
    if (size > 0)
        signal->steps[bin_of(signal, size)]++;
    if (++usual->steps_counted < 2 * PROFILE_MEMORY)
        return;
    usual->steps_counted /= 2;
    for (size_t bin = 0; bin < PROFILE_BINS; bin++)
        signal->steps[bin] = signal->steps[bin] > 0.01 ? signal->steps[bin] / 2 : 0;
}

double profile_share_of_steps(const profile *signal, double size)
{
    double count = 0;
    for (int bin = bin_of(signal, size); bin < PROFILE_BINS; bin++)
        count += signal->steps[bin];
    return count / (signal->usual.steps_counted + 1);
}

/* Nine small rises balance one fall, which settles at the first decile. */
static void learn_resolution(profile_statistics *usual, double size)
{
    if (usual->resolution == 0)
        usual->resolution = size;
    else
        usual->resolution = CLAMP(size, usual->resolution * 0.8, usual->resolution * 1.025);
}

static void learn_square(const profile *signal, double *mean_square, double value, double count)
{
    double limit = square(influence_limit) * (*mean_square + square(signal->usual.resolution));
    double squared = count > 16 ? MIN(square(value), limit) : square(value);
    follow(mean_square, squared, CLAMP(count, 1, PROFILE_MEMORY));
}

static void learn_level(profile *signal, double value)
{
    profile_statistics *usual = &signal->usual;
    double distance = value - usual->mean;
    learn_square(signal, &usual->variance, distance, usual->learnt);
    if (square(distance) > square(influence_limit) * usual->variance)
        distance = copysign(influence_limit * sqrt(usual->variance), distance);
    usual->mean += distance / MIN(usual->learnt, PROFILE_MEMORY);
    if (value != usual->lowest && value != usual->highest && usual->lowest < usual->highest)
        usual->between = 1;
    usual->lowest = MIN(usual->lowest, value);
    usual->highest = MAX(usual->highest, value);
}

void profile_learn(profile *signal, bool trusted)
{
    static const int spans[SPAN_COUNT] = {1, PROFILE_SHORT_SPAN, PROFILE_LONG_SPAN};
    profile_statistics *usual = &signal->usual;
    double value = profile_at(signal, 0), size = fabs(profile_step(signal, 0));
    count_step(signal, size);
    double loudest = square(20) * (usual->change_squared[SPAN_STEP] + square(usual->resolution));
    follow(&usual->recent_energy, MIN(square(size), loudest), 8);
    if (!trusted) {
        usual->trusted_run = 0;
        return;
    }
    usual->learnt++;
    if (size > 0)
        learn_resolution(usual, size);
    learn_level(signal, value);
    follow(&usual->moving, size > 0, MIN(usual->learnt, PROFILE_MEMORY));
    follow(&usual->mean_step, size, MIN(usual->learnt, PROFILE_MEMORY));
    for (int span = 0; span < SPAN_COUNT && spans[span] <= usual->trusted_run; span++) {
        double change = fabs(value - profile_at(signal, -spans[span]));
        learn_square(signal, &usual->change_squared[span], change, usual->learnt - spans[span]);
        usual->largest_change[span] = MAX(usual->largest_change[span] * record_fading, change);
    }
    usual->trusted_run++;
}

double profile_grain(const profile *signal)
{
    const profile_statistics *usual = &signal->usual;
    if (usual->resolution == 0) /* it has never moved, so its first step may well be its least */
        return MAX(1, fabs(usual->mean) / 20);
    return MAX(usual->resolution, fabs(usual->mean) * 1e-12 + 1e-30);
}

double profile_change_squared(const profile *signal, int span)
{
    double finest = square(profile_grain(signal) / 2);
    return MAX(signal->usual.change_squared[span], finest);
}

double profile_steadiness(const profile *signal)
{
    const double *changes = signal->usual.change_squared;
    return changes[SPAN_LONG] > changes[SPAN_STEP] ? changes[SPAN_STEP] / changes[SPAN_LONG] : 1;
}
