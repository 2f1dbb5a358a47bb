/* A seeded source of pseudo-random numbers, for experiments that must repeat. Never for keys. */
#ifndef ML_RANDOM_H
#define ML_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* Any state is a valid seed: `random_source random = {seed};` */
typedef struct {
    uint64_t state;
} random_source;

uint64_t random_next(random_source *random);

/* From 0 to bound - 1. `bound` is not 0. */
size_t random_below(random_source *random, size_t bound);

/* At least `low`, and less than `high`. */
double random_uniform(random_source *random, double low, double high);

/* Mean 0, standard deviation 1. */
double random_normal(random_source *random);

/* Fills `order` with 0 to count - 1, shuffled. */
void random_permutation(random_source *random, size_t *order, size_t count);

#endif
