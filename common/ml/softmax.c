#include "common/ml/softmax.h"

#include <math.h>

size_t softmax_winner(const float *scores, size_t classes)
{
    size_t winner = 0;
    for (size_t index = 1; index < classes; index++)
        if (scores[index] > scores[winner])
            winner = index;
    return winner;
}

void softmax_rows(float *scores, size_t rows, size_t classes)
{
    for (float *row = scores; rows > 0; rows--, row += classes) {
        float largest = row[softmax_winner(row, classes)], total = 0;
        for (size_t index = 0; index < classes; index++)
            total += row[index] = expf(row[index] - largest);
        for (size_t index = 0; index < classes; index++)
            row[index] /= total;
    }
}
