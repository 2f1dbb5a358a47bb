#include "common/ml/multilabel.h"

#include <math.h>

/* Of the labels from `first` to before `end`. */
static confusion *decisions(const multilabel_results *results, size_t first, size_t end)
{
    confusion *matrix = confusion_new(2);
    for (size_t example = 0; example < results->count; example++)
        for (size_t label = first; label < end; label++)
            confusion_add(matrix, results->actual[example] >> label & 1,
                          results->predicted[example] >> label & 1);
    return matrix;
}

double multilabel_exact(const multilabel_results *results)
{
    double right = 0;
    for (size_t example = 0; example < results->count; example++)
        right += results->actual[example] == results->predicted[example];
    return right / (double)results->count;
}

double multilabel_accuracy(const multilabel_results *results)
{
    g_autoptr(confusion) matrix = decisions(results, 0, results->labels);
    return confusion_accuracy(matrix);
}

class_measures multilabel_measures(const multilabel_results *results, size_t label)
{
    g_autoptr(confusion) matrix = decisions(results, label, label + 1);
    return confusion_measures(matrix, 1);
}

class_measures multilabel_micro(const multilabel_results *results)
{
    g_autoptr(confusion) matrix = decisions(results, 0, results->labels);
    return confusion_measures(matrix, 1);
}

class_measures multilabel_macro(const multilabel_results *results)
{
    class_measures sum = {0};
    double counted = 0;
    for (size_t label = 0; label < results->labels; label++) {
        class_measures one = multilabel_measures(results, label);
        counted += !isnan(one.f1);
        sum = (class_measures){sum.support + one.support, sum.precision + fmax(one.precision, 0),
                               sum.recall + fmax(one.recall, 0), sum.f1 + fmax(one.f1, 0)};
    }
    return (class_measures){sum.support, sum.precision / counted, sum.recall / counted,
                            sum.f1 / counted};
}

double multilabel_alpha(const multilabel_results *results, alpha_terms terms)
{
    double total = 0;
    for (size_t example = 0; example < results->count; example++) {
        unsigned actual = results->actual[example], predicted = results->predicted[example];
        double cost = terms.miss_cost * __builtin_popcount(actual & ~predicted) +
                      terms.false_cost * __builtin_popcount(predicted & ~actual);
        double kept = 1 - cost / MAX(__builtin_popcount(actual | predicted), 1);
        total += kept > 0 ? pow(kept, terms.forgiveness) : 0;
    }
    return total / (double)results->count;
}
