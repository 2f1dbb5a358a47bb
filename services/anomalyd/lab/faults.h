/* Generators of the six sensor faults, FAULT_STUCK to FAULT_SPIKE. With x the clean reading, k the
 * intensity, and S and D as in signal_scale:
 *
 *   stuck    x₀ + kS                          noise    x + N(0, (kD)²)
 *   offset   x + kS                           outlier  x + kD
 *   drift    x + kS·(e^(3t) − 1)/(e³ − 1)     spike    x + kD·U(0.75, 1.25)
 *
 * where t runs from 0 to 1 over the fault. The sign is random, and each change is rounded to the
 * sensor's resolution, so that a fault cannot be told by its decimals. */
#ifndef LAB_FAULTS_H
#define LAB_FAULTS_H

#include "common/ml/random.h"
#include "services/anomalyd/detect/monitor.h"

enum { FAULT_GENERATED_KINDS = FAULT_SPIKE + 1, FAULT_MAX_INTENSITIES = 4 };

typedef struct {
    double spread;     /* S: the standard deviation of the readings */
    double step;       /* D: that of the differences between neighbours */
    double resolution; /* the first decile of the non-zero differences; 0 turns rounding off */
} signal_scale;

/* NaN readings are passed over. */
signal_scale signal_scale_measure(const double *readings, size_t count);

/* The intensities at which the lab studies a kind, weakest first. */
typedef struct {
    size_t count;
    double intensities[FAULT_MAX_INTENSITIES];
    double strong; /* one of them */
} fault_grid;

const fault_grid *fault_grid_of(fault_kind kind);

/* How many of `room` readings a fault takes: 1 for an outlier, 2 to 4 for a spike, else all. */
size_t fault_length(fault_kind kind, size_t room, random_source *random);

/* Makes all `length` readings faulty. NaN readings stay as they are. */
void fault_apply(fault_kind kind, double intensity, const signal_scale *scale,
                 random_source *random, double *readings, size_t length);

/* Puts one fault of fault_length readings at a random place in a window. */
void fault_inject(fault_kind kind, double intensity, const signal_scale *scale,
                  random_source *random, double *window, size_t size);

#endif
