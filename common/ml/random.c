#include "common/ml/random.h"

#include <math.h>

/* SplitMix64: a counter passed through a mixing function, so that neighbouring seeds give
 * unrelated sequences. */
uint64_t random_next(random_source *random)
{
    uint64_t mixed = random->state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
}

size_t random_below(random_source *random, size_t bound)
{
    return (size_t)(random_next(random) % bound);
}

double random_uniform(random_source *random, double low, double high)
{
    return low + (high - low) * (double)(random_next(random) >> 11) * 0x1p-53;
}

/* The Box-Muller transform. */
double random_normal(random_source *random)
{
    double radius = sqrt(-2 * log(1 - random_uniform(random, 0, 1)));
    return radius * cos(random_uniform(random, 0, 2 * M_PI));
}

void random_permutation(random_source *random, size_t *order, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        size_t other = random_below(random, index + 1);
        order[index] = index;
        order[index] = order[other];
        order[other] = index;
    }
}
