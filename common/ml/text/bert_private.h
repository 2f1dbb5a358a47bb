#ifndef TEXT_BERT_PRIVATE_H
#define TEXT_BERT_PRIVATE_H

#include "common/ml/text/bert.h"
#include "common/ml/text/safetensors.h"

/* `weights` is outputs × inputs, as PyTorch keeps it. */
typedef struct {
    const float *weights, *bias;
    size_t inputs, outputs;
} bert_linear;

typedef struct {
    const float *gain, *bias;
} bert_norm;

typedef struct {
    bert_linear query, key, value, merge, expand, contract;
    bert_norm after_attention, after_feed_forward;
} bert_layer;

typedef struct {
    bert_linear transform;
    bert_norm norm;
    bert_linear decoder;
} bert_head;

struct bert {
    size_t width, inner_width, heads, layer_count, positions, vocabulary, segments;
    float epsilon;
    wordpiece *tokeniser;
    safetensors *file;
    const float *piece_vectors, *position_vectors, *segment_vectors;
    bert_norm after_embedding;
    bert_layer *layers;
    bert_head head; /* zeros if there is none */
    float *tuned;   /* what `head` points into, once it is tuned */
};

void bert_apply(const bert_linear *map, const float *input, size_t rows, float *output);
void bert_activate(float *values, size_t count);

/* Brings a row to mean 0 and variance 1, and returns the factor that did it. */
float bert_standardise(const bert *model, float *row);

#endif
