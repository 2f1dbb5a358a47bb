/* Finds bits in the gaps between one topic's messages. */
#ifndef TRAFFIC_RHYTHM_H
#define TRAFFIC_RHYTHM_H

#include <stdbool.h>
#include <stdint.h>

/* The run of gaps that have each had one of two lengths. It starts as zeros. */
typedef struct {
    double lengths[2];
    uint32_t counts[2];
    uint64_t bits; /* the latest in bit 0 */
    double previous;
} rhythm;

/* True while the run is too long and too irregular for an honest sensor. */
bool rhythm_add(rhythm *run, double gap);

double rhythm_mean_gap(const rhythm *run);

/* How many different words of `width` bits, at most 6, lie in the last `count` bits. A sequence
 * with a period of p has at most p, and one made by rounding a steady rate at most width + 1. */
unsigned rhythm_variety(uint64_t bits, unsigned count, unsigned width);

#endif
