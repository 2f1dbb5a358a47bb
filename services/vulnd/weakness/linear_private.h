#ifndef WEAKNESS_LINEAR_PRIVATE_H
#define WEAKNESS_LINEAR_PRIVATE_H

#include "services/vulnd/weakness/key_table.h"
#include "services/vulnd/weakness/linear.h"

/* The features of word n are at 3n and after. */
enum { FEATURE_WORD, FEATURE_STEM, FEATURE_PAIR, FEATURE_KINDS };
enum { FEATURES_MAX = FEATURE_KINDS * WORDS_MAX };

/* A feature that is present counts as its scale, however often it occurs, and a text's features
 * together are scaled to length 1. */
typedef struct {
    float scale;
    uint32_t first, count; /* of its weights that are not zero */
    uint32_t dense;        /* if there are many, where they also stand as floats */
} linear_feature;

typedef struct {
    uint16_t class_index;
    int16_t steps;
} linear_weight;

#define WEIGHT_STEP (1.0F / 1024)

struct linear {
    size_t classes;
    key_table keys;
    GArray *features, *weights, *dense;
    float *biases;

    /* Of the text that was scored last */
    uint8_t *present; /* by feature; all zero between texts */
    struct {
        uint32_t feature, place;
    } found[FEATURES_MAX];
    size_t found_count;
    float shrink;
};

/* Writes FEATURE_KINDS keys for each word, and returns how many that is. */
size_t linear_keys(const word_list *words, uint32_t keys[FEATURES_MAX]);

linear *linear_new(size_t classes, size_t features);

/* Returns false if the key is there already. */
bool linear_add(linear *model, uint32_t key, float scale, const linear_weight *weights,
                uint32_t count);

#endif
