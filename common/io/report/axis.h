/* Maps values to pixels, and chooses round values to label. */
#ifndef REPORT_AXIS_H
#define REPORT_AXIS_H

#include "common/io/report/report.h"

enum { AXIS_MAX_TICKS = 16 };

typedef struct {
    axis_kind kind;
    double start, end; /* the pixels of `low` and `high` */
    double low, high;
} axis;

typedef struct {
    double value;
    char label[32];
} axis_tick;

axis axis_new(axis_kind kind, double start, double end);

/* Whether the value can be drawn on such an axis. */
bool axis_admits(const axis *scale, double value);

/* Widens the range to hold `value`. After the last one, call axis_settle. */
void axis_include(axis *scale, double value);

/* Gives an empty or one-point range some width, then adds `margin` of it to each end. */
void axis_settle(axis *scale, double margin);

/* Values outside the range go to its ends. */
double axis_pixel(const axis *scale, double value);

/* Returns how many ticks it wrote: about `wanted`. */
size_t axis_ticks(const axis *scale, unsigned wanted, axis_tick ticks[AXIS_MAX_TICKS]);

#endif
