#include "common/ml/confusion.h"

#include <math.h>

static double ratio(size_t part, size_t whole)
{
    return whole > 0 ? (double)part / (double)whole : NAN;
}

confusion *confusion_new(size_t classes)
{
    confusion *matrix = g_malloc0(sizeof *matrix + classes * classes * sizeof *matrix->counts);
    matrix->classes = classes;
    return matrix;
}

void confusion_add(confusion *matrix, size_t actual, size_t predicted)
{
    matrix->counts[actual * matrix->classes + predicted]++;
}

void confusion_merge(confusion *total, const confusion *part)
{
    size_t last = total->classes - 1;
    for (size_t actual = 0; actual < part->classes; actual++)
        for (size_t predicted = 0; predicted < part->classes; predicted++)
            total->counts[MIN(actual, last) * total->classes + MIN(predicted, last)] +=
                part->counts[actual * part->classes + predicted];
}

size_t confusion_total(const confusion *matrix)
{
    size_t total = 0;
    for (size_t index = 0; index < matrix->classes * matrix->classes; index++)
        total += matrix->counts[index];
    return total;
}

double confusion_accuracy(const confusion *matrix)
{
    size_t right = 0;
    for (size_t index = 0; index < matrix->classes; index++)
        right += matrix->counts[index * matrix->classes + index];
    return ratio(right, confusion_total(matrix));
}

class_measures confusion_measures(const confusion *matrix, size_t class_index)
{
    size_t actual = 0, predicted = 0, classes = matrix->classes;
    for (size_t other = 0; other < classes; other++) {
        actual += matrix->counts[class_index * classes + other];
        predicted += matrix->counts[other * classes + class_index];
    }
    size_t right = matrix->counts[class_index * classes + class_index];
    return (class_measures){actual, ratio(right, predicted), ratio(right, actual),
                            ratio(2 * right, actual + predicted)};
}

double confusion_macro_f1(const confusion *matrix)
{
    double total = 0, present = 0;
    for (size_t index = 0; index < matrix->classes; index++) {
        double f1 = confusion_measures(matrix, index).f1;
        if (!isnan(f1)) {
            total += f1;
            present++;
        }
    }
    return present > 0 ? total / present : NAN;
}
