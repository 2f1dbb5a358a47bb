/* Arithmetic on short vectors of floats, for code that should not load BLAS. */
#ifndef TEXT_VECTOR_H
#define TEXT_VECTOR_H

#include <math.h>
#include <stddef.h>

/* Separate partial sums let the compiler vectorise without leave to reorder additions. */
static inline float vector_dot(const float *one, const float *other, size_t width)
{
    enum { LANES = 8 };
    float sums[LANES] = {0}, total = 0;
    size_t index = 0;
    for (; index + LANES <= width; index += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += one[index + lane] * other[index + lane];
    for (; index < width; index++)
        total += one[index] * other[index];
    for (size_t lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

/* total += scale × term */
static inline void vector_add(float *restrict total, float scale, const float *restrict term,
                              size_t width)
{
    for (size_t index = 0; index < width; index++)
        total[index] += scale * term[index];
}

/* Scales to length 1. A vector of zeros stays as it is. */
static inline void vector_normalise(float *values, size_t width)
{
    float length = sqrtf(vector_dot(values, values, width));
    for (size_t index = 0; length > 0 && index < width; index++)
        values[index] /= length;
}

#endif
