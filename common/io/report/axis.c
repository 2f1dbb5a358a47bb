#include "common/io/report/axis.h"

#include <math.h>
#include <time.h>

#define SECOND 1e3
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

axis axis_new(axis_kind kind, double start, double end)
{
    return (axis){kind, start, end, INFINITY, -INFINITY};
}

bool axis_admits(const axis *scale, double value)
{
    /* The bounds keep differences finite, and dates within the calendar. */
    return fabs(value) < (scale->kind == AXIS_TIME ? 1e15 : 1e300) &&
           (scale->kind != AXIS_LOGARITHMIC || value > 0);
}

/* `low` and `high` are kept in these units. */
static double position_of(const axis *scale, double value)
{
    return scale->kind == AXIS_LOGARITHMIC ? log10(value) : value;
}

void axis_include(axis *scale, double value)
{
    scale->low = fmin(scale->low, position_of(scale, value));
    scale->high = fmax(scale->high, position_of(scale, value));
}

void axis_settle(axis *scale, double margin)
{
    if (scale->low > scale->high)
        scale->low = scale->high = 0;
    double width = scale->high - scale->low, padding = margin * width;
    if (width <= 1e-13 * fabs(scale->low) + 1e-300)
        padding = scale->kind == AXIS_TIME ? MINUTE : fmax(1, fabs(scale->low) / 100);
    scale->low -= padding;
    scale->high += padding;
}

double axis_pixel(const axis *scale, double value)
{
    double share = (position_of(scale, value) - scale->low) / (scale->high - scale->low);
    return scale->start + fmin(fmax(share, 0), 1) * (scale->end - scale->start);
}

/* The first of 1, 2 and 5 times a power of ten that reaches `least`. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    if (least <= 2 * power)
        return least <= power ? power : 2 * power;
    return least <= 5 * power ? 5 * power : 10 * power;
}

static double time_step(double least)
{
    static const double steps[] = {SECOND,     5 * SECOND,  15 * SECOND, MINUTE,
                                   5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR,
                                   3 * HOUR,   6 * HOUR,    12 * HOUR,   DAY};
    for (size_t index = 0; index < G_N_ELEMENTS(steps); index++)
        if (steps[index] >= least)
            return steps[index];
    return DAY * round_step(least / DAY);
}

static void label_time(axis_tick *tick, double step)
{
    time_t seconds = (time_t)(tick->value / SECOND);
    struct tm parts;
    gmtime_r(&seconds, &parts);
    if (step >= DAY)
        strftime(tick->label, sizeof tick->label, "%Y-%m-%d", &parts);
    else if (step >= MINUTE)
        strftime(tick->label, sizeof tick->label, "%b %d %H:%M", &parts);
    else
        strftime(tick->label, sizeof tick->label, "%H:%M:%S", &parts);
}

/* With just the digits that tell a tick from its neighbours. */
static void label_number(axis_tick *tick, double step)
{
    double digits = ceil(log10(fabs(tick->value) / step + 1)) + 1;
    snprintf(tick->label, sizeof tick->label, "%.*g", (int)fmax(digits, 6), tick->value);
}

static size_t logarithmic_ticks(const axis *scale, unsigned wanted, axis_tick *ticks)
{
    static const double multiples[] = {1, 2, 5};
    double decades = scale->high - scale->low;
    size_t count = 0, per_decade = 2 * decades <= wanted ? G_N_ELEMENTS(multiples) : 1;
    int stride = (int)ceil(decades / wanted);
    for (int power = (int)floor(scale->low); power <= scale->high; power += stride) {
        for (size_t index = 0; index < per_decade && count < AXIS_MAX_TICKS; index++) {
            double value = multiples[index] * pow(10, power);
            if (log10(value) < scale->low || log10(value) > scale->high)
                continue;
            ticks[count].value = value;
            label_number(&ticks[count++], value);
        }
    }
    return count;
}

size_t axis_ticks(const axis *scale, unsigned wanted, axis_tick ticks[AXIS_MAX_TICKS])
{
    if (scale->kind == AXIS_LOGARITHMIC)
        return logarithmic_ticks(scale, wanted, ticks);
    double least = (scale->high - scale->low) / wanted;
    double step = scale->kind == AXIS_TIME ? time_step(least) : round_step(least);
    size_t count = 0;
    for (; count < AXIS_MAX_TICKS; count++) {
        ticks[count].value = (ceil(scale->low / step) + (double)count) * step;
        if (ticks[count].value > scale->high)
            break;
        if (scale->kind == AXIS_TIME)
            label_time(&ticks[count], step);
        else
            label_number(&ticks[count], step);
    }
    return count;
}
