/* A timing channel sends a short gap for one bit and a long gap for the other. Honest sensors have
 * one length of gap, a continuous spread of them, or several lengths in a fixed pattern. */
#include "services/anomalyd/traffic/rhythm.h"

#include <glib.h>
#include <math.h>

enum { LEAST_GAPS = 64, WORD_BITS = 5, LEAST_VARIETY = 13, EVIDENCE_BITS = 36 };

/* Closer lengths come from a controller's scan cycle, and more distant ones from bursts. */
static const double LEAST_RATIO = 1.25, GREATEST_RATIO = 10, TOLERANCE = 0.25;

unsigned rhythm_variety(uint64_t bits, unsigned count, unsigned width)
{
    uint64_t words = 0;
    for (unsigned start = 0; start + width <= count; start++)
        words |= UINT64_C(1) << (bits >> start & ((1u << width) - 1));
    return (unsigned)__builtin_popcountll(words);
}

double rhythm_mean_gap(const rhythm *run)
{
    return (run->lengths[0] * run->counts[0] + run->lengths[1] * run->counts[1]) /
           (run->counts[0] + run->counts[1]);
}

/* A sensor that reports only changes, or loses messages, has gaps of one period and of two. But it
 * also has gaps of three, and this is how unlikely their absence is, in bits. */
static double evidence_against_skipping(const rhythm *run)
{
    double shorts = run->counts[0], longs = run->counts[1], gaps = shorts + longs;
    double skip = longs / (gaps + longs);
    return shorts * log2(shorts / gaps) + longs * log2(longs / gaps) - gaps * log2(1 - skip) -
           longs * log2(skip);
}

static bool carries_bits(const rhythm *run)
{
    uint32_t gaps = run->counts[0] + run->counts[1];
    if (gaps < LEAST_GAPS || MIN(run->counts[0], run->counts[1]) < gaps / 4 ||
        rhythm_variety(run->bits, LEAST_GAPS, WORD_BITS) < LEAST_VARIETY)
        return false;
    return fabs(run->lengths[1] / run->lengths[0] - 2) > TOLERANCE ||
           evidence_against_skipping(run) > EVIDENCE_BITS;
}

bool rhythm_add(rhythm *run, double gap)
{
    double previous = run->previous, low = run->lengths[0], high = run->lengths[1];
    bool bit = gap > (low + high) / 2;
    if (high < low * LEAST_RATIO || high >= low * GREATEST_RATIO ||
        fabs(gap - run->lengths[bit]) > TOLERANCE * (high - low) || run->counts[bit] == INT32_MAX) {
        *run = (rhythm){{MIN(previous, gap), MAX(previous, gap)}, {1, 1}, gap > previous, gap};
        return false;
    }
    run->previous = gap;
    run->lengths[bit] += (gap - run->lengths[bit]) / ++run->counts[bit];
    run->bits = run->bits << 1 | bit;
    return carries_bits(run);
}
