#ifndef ML_BILSTM_PRIVATE_H
#define ML_BILSTM_PRIVATE_H

#include "common/ml/bilstm.h"
#include "common/ml/layer.h"

enum { BILSTM_DIRECTIONS = 2 };

typedef struct {
    const token_text *texts[NETWORK_BATCH];
    size_t count;
} text_batch;

struct bilstm {
    bilstm_spec spec;
    network_layer passes[BILSTM_DIRECTIONS];
    size_t dense_count, weight_count;
    float *weights; /* each pass's, the output's bias and map; from dense_count on, the vectors */
    float *output_weights;

    /* Of the last batch */
    uint32_t *tokens[BILSTM_DIRECTIONS]; /* [step][text], in the order that each pass reads them */
    float *inputs[BILSTM_DIRECTIONS];
    float *pooled, *kept; /* [text][direction][unit]; `kept` is the factor that dropout applied */
    uint32_t *peaks;      /* the step at which each of those was highest */
    float *scores;
    float *output_gradient, *input_gradients[BILSTM_DIRECTIONS];
};

/* Fills `scores`. With `random`, words and units are dropped, as in training. */
void bilstm_forward(bilstm *model, const text_batch *batch, random_source *random);

/* Takes the gradient by the scores from `scores`. Writes that by the dense weights to `gradient`,
 * and that by each word's vector to `input_gradients`. */
void bilstm_backward(bilstm *model, const text_batch *batch, float *gradient);

/* Turns a text's scores into the gradient of its loss by them, and returns the loss. */
double bilstm_loss(float *scores, size_t classes, const token_text *text, bool multi_label);

/* Sorts pointers to texts, the shortest first, so that batches need little padding. */
void bilstm_sort(const token_text **texts, size_t count);

#endif
