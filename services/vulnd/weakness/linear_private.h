#ifndef WEAKNESS_LINEAR_PRIVATE_H
#define WEAKNESS_LINEAR_PRIVATE_H

#include <math.h>

#include "services/vulnd/weakness/key_table.h"
#include "services/vulnd/weakness/linear.h"

/* The features of word n are at 3n and after. */
enum { FEATURE_WORD, FEATURE_STEM, FEATURE_PAIR, FEATURE_KINDS };
enum { FEATURES_MAX = FEATURE_KINDS * WORDS_MAX };

/* Scores are summed this many classes at a time, which fit in registers. Rows are padded to it. */
enum { CLASS_BLOCK = 32 };

static inline size_t linear_stride(size_t classes)
{
    return (classes + CLASS_BLOCK - 1) / CLASS_BLOCK * CLASS_BLOCK;
}

typedef struct {
    uint16_t class_index;
    int16_t steps;
} linear_weight;

#define WEIGHT_STEP (1.0F / 1024)

/* Writes FEATURE_KINDS keys for each word, and returns how many that is. */
size_t linear_keys(const word_list *words, uint32_t keys[FEATURES_MAX]);

/* A feature that is in a text counts as its scale, however often it occurs, times this. A `power`
 * of one half brings all texts to length 1; a lower one leaves long texts longer. */
static inline float linear_shrink(float squared_scales, float power)
{
    const float usual = 60;
    return 1 / (powf(squared_scales / usual, power) * sqrtf(usual));
}

linear *linear_new(size_t classes, const float *biases, float length_power, size_t features);

/* Returns false if the key is there already. */
bool linear_add(linear *model, uint32_t key, float scale, const linear_weight *weights,
                uint32_t count);

#endif
