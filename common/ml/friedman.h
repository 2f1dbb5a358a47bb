/* Whether several models, each scored on the same data sets, differ by more than chance: the tests
 * of Friedman, and of Iman and Davenport, as Demšar (2006) recommends them. */
#ifndef ML_FRIEDMAN_H
#define ML_FRIEDMAN_H

#include <stddef.h>

typedef struct {
    double chi_square, chi_square_p; /* Friedman's statistic, corrected for ties */
    double f, f_p;                   /* Iman and Davenport's; infinite if all rankings agree */
} friedman_result;

/* `scores` is sets × models, both at least 2, and higher is better. Writes each model's mean rank,
 * where 1 is best and ties share their ranks. */
friedman_result friedman_test(const double *scores, size_t sets, size_t models, double *mean_ranks);

#endif
