#include "services/anomalyd/lab/faults.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

/* Welford's running variance. */
typedef struct {
    double count, mean, squares;
} moments;

static void moments_add(moments *sums, double value)
{
    double distance = value - sums->mean;
    sums->mean += distance / ++sums->count;
    sums->squares += distance * (value - sums->mean);
}

static double moments_deviation(const moments *sums)
{
    return sums->count > 0 ? sqrt(sums->squares / sums->count) : 0;
}

static int compare_doubles(const void *left, const void *right)
{
    double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

signal_scale signal_scale_measure(const double *readings, size_t count)
{
    moments levels = {0}, steps = {0};
    g_autofree double *moves = g_new0(double, count + 1);
    size_t move_count = 0;
    for (size_t index = 0; index < count; index++) {
        if (isnan(readings[index]))
            continue;
        moments_add(&levels, readings[index]);
        if (index == 0 || isnan(readings[index - 1]))
            continue;
        double step = readings[index] - readings[index - 1];
        moments_add(&steps, step);
        if (fabs(step) > 1e-12 * fabs(readings[index])) /* more than rounding error */
            moves[move_count++] = fabs(step);
    }
    qsort(moves, move_count, sizeof *moves, compare_doubles);
    return (signal_scale){moments_deviation(&levels), moments_deviation(&steps),
                          moves[move_count / 10]};
}

const fault_grid *fault_grid_of(fault_kind kind)
{
    static const fault_grid grids[FAULT_GENERATED_KINDS] = {
        [FAULT_STUCK] = {2, {0, 1}, 0},           [FAULT_OFFSET] = {4, {0.1, 0.3, 1, 3}, 3},
        [FAULT_DRIFT] = {4, {0.1, 0.3, 1, 3}, 1}, [FAULT_NOISE] = {4, {0.5, 1, 2, 4}, 4},
        [FAULT_OUTLIER] = {4, {2, 4, 8, 16}, 16}, [FAULT_SPIKE] = {4, {2, 4, 8, 16}, 16},
    };
    return &grids[kind];
}

size_t fault_length(fault_kind kind, size_t room, random_source *random)
{
    size_t length = room;
    if (kind == FAULT_OUTLIER)
        length = 1;
    else if (kind == FAULT_SPIKE)
        length = 2 + random_below(random, 3);
    return MIN(length, room);
}

/* What a fault of intensity 1 adds to a reading, `progress` of the way through. */
static double unit_change(fault_kind kind, double progress, const signal_scale *scale,
                          random_source *random)
{
    switch (kind) {
    case FAULT_DRIFT:
        return scale->spread * expm1(3 * progress) / expm1(3);
    case FAULT_NOISE:
        return scale->step * random_normal(random);
    case FAULT_OUTLIER:
        return scale->step;
    case FAULT_SPIKE:
        return scale->step * random_uniform(random, 0.75, 1.25);
    default:
        return scale->spread;
    }
}

void fault_apply(fault_kind kind, double intensity, const signal_scale *scale,
                 random_source *random, double *readings, size_t length)
{
    double factor = random_below(random, 2) ? intensity : -intensity, first = NAN;
    for (size_t index = 0; index < length; index++) {
        if (isnan(readings[index]))
            continue;
        if (isnan(first))
            first = readings[index];
        double progress = length > 1 ? (double)index / (double)(length - 1) : 1;
        double change = factor * unit_change(kind, progress, scale, random);
        if (scale->resolution > 0)
            change = round(change / scale->resolution) * scale->resolution;
        readings[index] = (kind == FAULT_STUCK ? first : readings[index]) + change;
    }
}

void fault_inject(fault_kind kind, double intensity, const signal_scale *scale,
                  random_source *random, double *window, size_t size)
{
    size_t length = fault_length(kind, size, random);
    size_t start = random_below(random, size - length + 1);
    fault_apply(kind, intensity, scale, random, window + start, length);
}
