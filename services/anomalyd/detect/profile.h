/* A series' latest readings, and what is usual for it. Every detector measures against this.
 *
 * A reading is judged only once PROFILE_LOOKAHEAD more have come, since what follows a jump is what
 * tells an outlier from a spike or an offset. Positions count from the reading being judged. */
#ifndef DETECT_PROFILE_H
#define DETECT_PROFILE_H

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    PROFILE_HISTORY = 128,
    PROFILE_LOOKAHEAD = 5,
    PROFILE_SETTLING = 4, /* the first readings after power-on are not believed */
    PROFILE_MEMORY = 2000,
    PROFILE_BINS = 64,
    PROFILE_SHORT_SPAN = 8,
    PROFILE_LONG_SPAN = 64,
};

/* Changes are measured over 1, PROFILE_SHORT_SPAN and PROFILE_LONG_SPAN readings. */
enum { SPAN_STEP, SPAN_SHORT, SPAN_LONG, SPAN_COUNT };

typedef struct {
    double learnt;      /* how many readings were trusted */
    double trusted_run; /* and how many of them in a row, up to now */
    double mean, variance, lowest, highest;
    double change_squared[SPAN_COUNT], largest_change[SPAN_COUNT];
    double mean_step;     /* unsigned */
    double moving;        /* the share of steps that are not 0 */
    double resolution;    /* about the first decile of those; 0 until there is one */
    double between;       /* 1 once a reading has been neither the lowest nor the highest */
    double recent_energy; /* the last few squared steps, trusted or not */
    double steps_counted, first_bin;
} profile_statistics;

typedef struct {
    uint64_t count;
    profile_statistics usual;
    double steps[PROFILE_BINS]; /* how many of each size, trusted or not, by half octaves */
    double readings[PROFILE_HISTORY];
} profile;

/* Moves an average towards `value`. It forgets over about `memory` values. */
static inline void follow(double *average, double value, double memory)
{
    *average += (value - *average) * (1 / memory);
}

static inline double square(double value)
{
    return value * value;
}

static inline double profile_at(const profile *signal, int position)
{
    return signal
        ->readings[(signal->count - 1 - PROFILE_LOOKAHEAD + (uint64_t)position) % PROFILE_HISTORY];
}

static inline double profile_step(const profile *signal, int position)
{
    return profile_at(signal, position) - profile_at(signal, position - 1);
}

/* The mean of the readings from `first` to `last`. */
double profile_mean(const profile *signal, int first, int last);

/* The median of `count` readings, up to the newest. */
double profile_median(const profile *signal, int count);

static inline double profile_ahead(const profile *signal)
{
    return profile_mean(signal, 1, PROFILE_LOOKAHEAD);
}

/* Whether the series has known only two values, and the judged reading is one of them. */
bool profile_is_switching(const profile *signal);

/* Returns whether there is now a reading to judge. */
bool profile_push(profile *signal, double value);

/* Takes in the judged reading. Only a trusted one changes what is usual. */
void profile_learn(profile *signal, bool trusted);

/* Moves all history by `change`, so that a step which is no fault leaves no trace. */
void profile_shift(profile *signal, double change);

/* The least change that means anything. Never 0. */
double profile_grain(const profile *signal);

/* The usual change over a span, as a mean square, and no finer than the grain allows. */
double profile_change_squared(const profile *signal, int span);

/* Near 1 for noise about a fixed level, near 0 for a signal that wanders. */
double profile_steadiness(const profile *signal);

/* The share of all steps so far that were about `size` or larger. */
double profile_share_of_steps(const profile *signal, double size);

#endif
