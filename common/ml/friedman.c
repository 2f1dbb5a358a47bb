#include "common/ml/friedman.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

static double log_gamma(double value)
{
    int sign;
    return lgamma_r(value, &sign);
}

/* Whole degrees of freedom give a finite sum (Abramowitz and Stegun, 26.4.8). */
static double chi_square_tail(double value, size_t freedom)
{
    double half = value / 2, tail = freedom % 2 ? erfc(sqrt(half)) : exp(-half);
    for (size_t reached = 2 - freedom % 2; reached < freedom; reached += 2) {
        double shape = (double)reached / 2;
        tail += exp(shape * log(half) - half - log_gamma(shape + 1));
    }
    return tail;
}

/* The regularised incomplete beta function, by a series of positive terms (26.5.4 there), taken
 * from the side on which they shrink. */
static double incomplete_beta(double x, double a, double b)
{
    bool flipped = x > (a + 1) / (a + b + 2);
    if (flipped) {
        double first = a;
        x = 1 - x;
        a = b;
        b = first;
    }
    double sum = 1, term = 1;
    for (size_t step = 0; term > sum * DBL_EPSILON; step++)
        sum += term *= x * (a + b + (double)step) / (a + 1 + (double)step);
    double value =
        sum / a * exp(a * log(x) + b * log1p(-x) + log_gamma(a + b) - log_gamma(a) - log_gamma(b));
    return flipped ? 1 - value : value;
}

static double rank_in(const double *scores, size_t models, size_t model)
{
    double rank = 0.5;
    for (size_t other = 0; other < models; other++)
        rank += scores[other] > scores[model] ? 1 : scores[other] == scores[model] ? 0.5 : 0;
    return rank;
}

/* The spread of the ranks about their mean splits into a part between the models and the rest. */
friedman_result friedman_test(const double *scores, size_t sets, size_t models, double *mean_ranks)
{
    double count = (double)sets, middle = (double)(models + 1) / 2, between = 0, whole = 0;
    for (size_t model = 0; model < models; model++) {
        double offsets = 0;
        for (size_t set = 0; set < sets; set++) {
            double offset = rank_in(scores + set * models, models, model) - middle;
            offsets += offset;
            whole += offset * offset;
        }
        mean_ranks[model] = middle + offsets / count;
        between += offsets * offsets / count;
    }
    if (between == 0)
        return (friedman_result){0, 1, 0, 1};
    double freedom = (double)(models - 1), rest = fmax(whole - between, 0);
    double chi_square = count * freedom * between / whole;
    return (friedman_result){chi_square, chi_square_tail(chi_square, models - 1),
                             rest > 0 ? (count - 1) * between / rest : INFINITY,
                             incomplete_beta(rest / whole, freedom * (count - 1) / 2, freedom / 2)};
}
