#include "services/anomalyd/lab/context.h"

#include <glib.h>
#include <math.h>

#include "services/anomalyd/lab/features.h"

/* Added to sizes, in units of D, before they are compared: a flat signal has steps of 0. */
#define FLOOR 0.1F

enum { RECENT = 10, INNER = LAB_WINDOW - 1, BEFORE = LAB_CONTEXT - 1, LONGEST_PULSE = 4 };

/* Readings in units of D, counted from the one before the window. Step n leads to reading n. */
typedef struct {
    float levels[LAB_SPAN];
    float steps[LAB_SPAN];
} trace;

typedef struct {
    float mean;
    float size;  /* the mean of their magnitudes */
    float peak;  /* the largest magnitude */
    float still; /* the share that are 0 */
} step_summary;

/* Takes features one by one, so that each is named where it is defined. */
typedef struct {
    float *values;
    const char *names[CONTEXT_FEATURES];
    size_t count;
} feature_list;

float context_bound(double value)
{
    return (float)CLAMP(value, -1e6, 1e6);
}

static void trace_init(trace *signal, const float *window, float unit)
{
    const float *readings = window - LAB_CONTEXT;
    for (size_t index = 0; index < LAB_SPAN; index++) {
        signal->levels[index] = context_bound(((double)readings[index] - window[-1]) / unit);
        signal->steps[index] = index ? signal->levels[index] - signal->levels[index - 1] : 0;
    }
}

static step_summary summarise(const float *steps, size_t count)
{
    float total = 0, size = 0, peak = 0, still = 0, share = 1 / (float)count;
    for (size_t index = 0; index < count; index++) {
        total += steps[index];
        size += fabsf(steps[index]);
        peak = MAX(peak, fabsf(steps[index]));
        still += (float)(steps[index] == 0);
    }
    return (step_summary){total * share, size * share, peak, still * share};
}

static float mean_of(const float *values, size_t count)
{
    return summarise(values, count).mean;
}

static float log_size(float size)
{
    return logf(fabsf(size) + FLOOR);
}

static float log_ratio(float size, float usual)
{
    return log_size(size) - log_size(usual);
}

/* Near the value itself around 0, and its logarithm far from it. */
static float compress(float value)
{
    return copysignf(logf(1 + fabsf(value)), value);
}

/* From -1, for steps that keep undoing each other as noise does, to 1 for a steady movement. */
static float persistence(const float *steps, size_t count)
{
    float products = 0, squares = FLOOR * FLOOR;
    for (size_t index = 0; index < count; index++) {
        products += index ? steps[index] * steps[index - 1] : 0;
        squares += steps[index] * steps[index];
    }
    return products / squares;
}

/* The furthest that `length` readings all stand above, or all below, both of their neighbours. */
static float pulse_height(const float *levels, size_t length)
{
    float height = 0;
    for (const float *first = levels; first + length < levels + LAB_WINDOW; first++) {
        float lowest = first[0], highest = first[0];
        for (size_t index = 1; index < length; index++) {
            lowest = MIN(lowest, first[index]);
            highest = MAX(highest, first[index]);
        }
        height = MAX(height, lowest - MAX(first[-1], first[length]));
        height = MAX(height, MIN(first[-1], first[length]) - highest);
    }
    return height;
}

/* How many of the `limit` steps up to `last` are 0, counting back until one is not. */
static float still_run(const float *last, size_t limit)
{
    size_t length = 0;
    while (length < limit && *(last - length) == 0)
        length++;
    return (float)length;
}

static void put(feature_list *list, const char *name, float value)
{
    list->names[list->count] = name;
    list->values[list->count++] = value;
}

static void put_activity(feature_list *list, const float *steps, const step_summary *inner,
                         const step_summary *recent, const step_summary *before)
{
    put(list, "step size", log_size(inner->size));
    put(list, "step size before", log_size(before->size));
    put(list, "step size just before", log_size(recent->size));
    put(list, "step size / before", log_ratio(inner->size, before->size));
    put(list, "step size / just before", log_ratio(inner->size, recent->size));
    put(list, "still share", inner->still);
    put(list, "still share before", before->still);
    put(list, "still share - just before", inner->still - recent->still);
    put(list, "still run before", compress(still_run(steps - 1, BEFORE)));
    put(list, "persistence", persistence(steps + 1, INNER));
    put(list, "persistence before", persistence(steps - BEFORE, BEFORE));
}

static void put_onset(feature_list *list, const float *levels, const step_summary *inner,
                      const step_summary *recent, const step_summary *before)
{
    float shift = mean_of(levels, 4) - mean_of(levels - 4, 4) - 2 * (recent->mean + inner->mean);
    put(list, "onset", log_size(levels[0]));
    put(list, "onset / step size", log_ratio(levels[0], (inner->size + recent->size) / 2));
    put(list, "onset / other steps", log_ratio(levels[0], MAX(inner->peak, before->peak)));
    put(list, "shift / step size", log_ratio(shift, (inner->size + recent->size) / 2));
}

static void put_pulses(feature_list *list, const float *levels, const float *steps,
                       const step_summary *before)
{
    float sizes[LAB_WINDOW], sorted[LAB_WINDOW], single = pulse_height(levels, 1), burst = 0;
    for (size_t length = 2; length <= LONGEST_PULSE; length++)
        burst = fmaxf(burst, pulse_height(levels, length));
    for (size_t index = 0; index < LAB_WINDOW; index++)
        sizes[index] = fabsf(steps[index]);
    features_sort(sizes, LAB_WINDOW, sorted);
    float largest = sorted[LAB_WINDOW - 1], second = sorted[LAB_WINDOW - 2];
    float rest = MAX(sorted[LAB_WINDOW - 3], before->size);

    put(list, "largest step", log_size(largest));
    put(list, "largest step / before", log_ratio(largest, before->peak));
    put(list, "largest step / second", log_ratio(largest, second));
    put(list, "second step / rest", log_ratio(second, rest));
    put(list, "single pulse", log_size(single));
    put(list, "single pulse / rest", log_ratio(single, rest));
    put(list, "burst", log_size(burst));
    put(list, "burst / rest", log_ratio(burst, rest));
    put(list, "last step / rest", log_ratio(steps[INNER], rest));
}

/* A drift gathers pace, so the slopes of the window's parts grow, and all have one sign. */
static void put_trend(feature_list *list, const float *levels, const float *steps,
                      const step_summary *before)
{
    float early = (mean_of(levels + 6, 3) - mean_of(levels - 2, 3)) / 8;
    float middle = (mean_of(levels + 12, 3) - mean_of(levels + 6, 3)) / 6;
    float late = (mean_of(levels + 17, 3) - mean_of(levels + 12, 3)) / 5;
    float direction = late < before->mean ? -1 : 1;
    step_summary ending = summarise(steps + LAB_WINDOW - 6, 6);
    put(list, "late slope", log_size(late - before->mean));
    put(list, "late slope / step size before", log_ratio(late - before->mean, before->size));
    put(list, "late - middle slope", compress(direction * (late - middle) / FLOOR));
    put(list, "middle - early slope", compress(direction * (middle - early) / FLOOR));
    put(list, "early slope", compress(direction * (early - before->mean) / FLOOR));
    put(list, "closing slope", compress(direction * (levels[19] - levels[17]) / FLOOR));
    put(list, "closing steadiness", direction * ending.mean / (ending.size + FLOOR / 10));
    put(list, "closing still share", ending.still);
}

/* The root mean square of the changes from step to step: noise, with any steady movement gone. */
static float roughness(const float *steps, size_t count)
{
    float squares = 0;
    for (size_t index = 1; index < count; index++)
        squares += (steps[index] - steps[index - 1]) * (steps[index] - steps[index - 1]);
    return sqrtf(squares / (float)(2 * (count - 1)));
}

/* The window's level is left out: it says which day a window comes from, not whether it is sound.
 */
static void put_shape(feature_list *list, const float *levels, const float *steps)
{
    float statistics[FEATURE_COUNT];
    features_of_window(levels, LAB_WINDOW, statistics);
    put(list, "deviation", log_size(statistics[FEATURE_DEVIATION]));
    put(list, "skewness, either way", fabsf(statistics[FEATURE_SKEWNESS]));
    put(list, "kurtosis", compress(statistics[FEATURE_KURTOSIS]));

    float rough = roughness(steps + 1, INNER), rough_before = roughness(steps - BEFORE, BEFORE);
    put(list, "roughness", log_size(rough));
    put(list, "roughness before", log_size(rough_before));
    put(list, "roughness / before", log_ratio(rough, rough_before));
    put(list, "roughness / just before", log_ratio(rough, roughness(steps - INNER, INNER)));
}

/* A fault that is added and taken away again leaves two opposite steps, at most LONGEST_PULSE
 * apart, in a signal that otherwise carries on. This finds the pair that stands out most from the
 * local slope, and compares it with the steps that remain. */
static void put_return(feature_list *list, const float *steps, float rough_before)
{
    float slope = mean_of(steps - RECENT, RECENT + LAB_WINDOW), height = -1, mismatch = 0;
    size_t rise = 0, fall = 0;
    for (size_t first = 0; first < INNER; first++) {
        for (size_t second = first + 1; second <= MIN(first + LONGEST_PULSE, INNER); second++) {
            float away = steps[first] - slope, back = steps[second] - slope;
            float standing = fabsf(away - back) / 2 - fabsf(away + back) / 4;
            if (standing > height) {
                height = standing;
                mismatch = fabsf(steps[first] + steps[second]);
                rise = first;
                fall = second;
            }
        }
    }
    float squares = 0, peak = 0;
    for (size_t index = 0; index < LAB_WINDOW; index++) {
        float other = index == rise || index == fall ? 0 : fabsf(steps[index] - slope);
        squares += other * other;
        peak = MAX(peak, other);
    }
    float others = sqrtf(squares / (LAB_WINDOW - 2));
    put(list, "return", log_size(height));
    put(list, "return length", (float)(fall - rise));
    put(list, "return mismatch", log_ratio(mismatch, height));
    put(list, "return / other steps", log_ratio(height, (others + rough_before) / 2));
    put(list, "return / next largest step", log_ratio(height, peak));
    put(list, "other steps / before", log_ratio(others, rough_before));
}

static void describe(const trace *signal, feature_list *list)
{
    const float *levels = signal->levels + LAB_CONTEXT, *steps = signal->steps + LAB_CONTEXT;
    step_summary inner = summarise(steps + 1, INNER), recent = summarise(steps - RECENT, RECENT);
    step_summary before = summarise(steps - BEFORE, BEFORE);
    put_activity(list, steps, &inner, &recent, &before);
    put_onset(list, levels, &inner, &recent, &before);
    put_pulses(list, levels, steps, &before);
    put_trend(list, levels, steps, &before);
    put_shape(list, levels, steps);
    put_return(list, steps, roughness(steps - BEFORE, BEFORE));
    put(list, "largest step before", log_size(before.peak));
    put(list, "slope before", log_size(before.mean));
    put(list, "slope just before", log_size(recent.mean));
}

void context_features(const float *window, float unit, float features[CONTEXT_FEATURES])
{
    trace signal;
    trace_init(&signal, window, unit);
    describe(&signal, &(feature_list){.values = features});
}

const char *context_feature_name(size_t feature)
{
    float unused[CONTEXT_FEATURES];
    feature_list list = {.values = unused};
    describe(&(trace){0}, &list);
    return list.names[feature];
}

void context_sequence(const float *window, float unit, float *sequence)
{
    trace signal;
    trace_init(&signal, window, unit);
    const float *levels = signal.levels + LAB_CONTEXT, *steps = signal.steps + LAB_CONTEXT;
    step_summary before = summarise(steps - BEFORE, BEFORE);
    float usual = (before.size + summarise(steps - RECENT, RECENT).size) / 2 + FLOOR;
    float log_usual = logf(usual), log_peak = log_ratio(before.peak, usual);
    for (size_t index = 0; index < LAB_WINDOW; index++, sequence += CONTEXT_CHANNELS) {
        float place = (float)index + 1;
        sequence[0] = compress(steps[index] / usual);
        sequence[1] = log_ratio(steps[index], usual);
        sequence[2] = compress((levels[index] - place * before.mean) / (4 * usual));
        sequence[3] = (float)(steps[index] == 0) - before.still;
        sequence[4] = index == 0 ? 2 : 0;
        sequence[5] = 2 * place / LAB_WINDOW - 1;
        sequence[6] = log_usual;
        sequence[7] = log_peak - 1;
    }
}
