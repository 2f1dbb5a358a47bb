#ifndef ML_SOFTMAX_H
#define ML_SOFTMAX_H

#include <stddef.h>

/* Turns each row of `classes` log-odds into probabilities, in place. */
void softmax_rows(float *scores, size_t rows, size_t classes);

/* The position of the largest score; the first, in a tie. */
size_t softmax_winner(const float *scores, size_t classes);

#endif
