#include "services/anomalyd/detect/pace.h"

/* Shorter delays are the network's doing, and say nothing about a sensor. */
static const double least_gap_ms = 2000, least_silence_ms = 60000;

static double patience_ms(const pace *timing)
{
    double learnt = MAX(10 * timing->interval_ms, 3 * timing->longest_ms);
    return MAX(learnt, least_silence_ms);
}

static double missing_limit(const pace *timing, bool learning)
{
    return MAX(learning ? 100 : 10, 3 * timing->most_missing);
}

/* An outage teaches no more than the limit that it broke, so it takes several to become a habit. */
void pace_hear(pace *timing, int64_t time_ms, bool has_reading, bool learning)
{
    const double fading = 1 - 1.0 / PROFILE_MEMORY;
    if (timing->count > 0) {
        double gap_ms = (double)time_ms - timing->heard_ms;
        if (!learning)
            gap_ms = MIN(gap_ms, patience_ms(timing) / 2);
        timing->longest_ms = MAX(timing->longest_ms * fading, gap_ms);
    }
    timing->heard_ms = MAX(timing->heard_ms, (double)time_ms);
    if (has_reading) {
        double missing = MIN(timing->missing, missing_limit(timing, learning) / 2);
        timing->most_missing = MAX(timing->most_missing * fading, missing);
    }
    timing->missing = has_reading ? 0 : timing->missing + 1;
}

bool pace_is_hasty(const pace *timing, int64_t time_ms)
{
    double gap_ms = fabs((double)time_ms - timing->taken_ms);
    return timing->count > 8 && timing->interval_ms >= 500 && gap_ms <= 1000 &&
           gap_ms < timing->interval_ms / 2;
}

double pace_take(pace *timing, int64_t time_ms)
{
    double gap_ms = MAX((double)time_ms - timing->taken_ms, 1);
    timing->taken_ms = (double)time_ms;
    if (++timing->count <= 2) {
        timing->interval_ms = timing->count == 2 ? gap_ms : 0;
        return 1;
    }
    double wait = gap_ms / MAX(timing->interval_ms, 1), stride = timing->count < 32 ? 1.5 : 1.02;
    timing->interval_ms = CLAMP(gap_ms, timing->interval_ms / stride, timing->interval_ms * stride);
    return gap_ms < least_gap_ms ? 1 : MAX(round(wait), 1);
}

int64_t pace_deadline(const pace *timing)
{
    double deadline_ms = timing->heard_ms + patience_ms(timing);
    return (int64_t)CLAMP(deadline_ms, -1e18, 1e18);
}

bool pace_is_unavailable(const pace *timing, bool learning)
{
    return timing->missing >= missing_limit(timing, learning);
}
