/* A classifier of texts: each word's vector, an LSTM over them in each direction, each unit's
 * maximum over the text, and a dense layer. It computes in its own buffers and is not thread-safe.
 */
#ifndef ML_BILSTM_H
#define ML_BILSTM_H

#include "common/ml/network.h"

enum { BILSTM_MAX_LENGTH = 128, BILSTM_MAX_WIDTH = 512, BILSTM_MAX_VOCABULARY = 1 << 18 };

typedef struct {
    size_t vocabulary, embedding, hidden, classes;
} bilstm_spec;

typedef struct {
    const uint32_t *tokens; /* 1 to BILSTM_MAX_LENGTH of them. Token 0 is any unknown word. */
    size_t length;
    const uint32_t *labels; /* the rest matters only in training */
    size_t label_count;
    float weight;
} token_text;

typedef struct bilstm bilstm;

/* With random weights. The spec must be within the limits above. */
bilstm *bilstm_new(const bilstm_spec *spec, random_source *random);
void bilstm_free(bilstm *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bilstm, bilstm_free)

const bilstm_spec *bilstm_get_spec(const bilstm *model);

/* A token's vector, which the caller may set. */
float *bilstm_vector(bilstm *model, size_t token);

/* Writes count × classes log-odds. A text's do not depend on the others. */
void bilstm_score(bilstm *model, const token_text *texts, size_t count, float *scores);

/* Writes each token's share of the class's score. */
void bilstm_explain(bilstm *model, const token_text *text, size_t class_index, float *shares);

typedef struct {
    bool multi_label;   /* each class is a question of its own; else they exclude one another */
    unsigned epochs;    /* at most */
    size_t epoch_texts; /* drawn in proportion to their weights */
    double learning_rate;
    /* If there are any, training stops once their loss has not fallen for three epochs, and the
     * best epoch's weights are kept. */
    const token_text *validation;
    size_t validation_count;
    training_watcher watcher;
} bilstm_options;

/* Returns the number of the epoch whose weights were kept, from 1. */
unsigned bilstm_train(bilstm *model, const token_text *texts, size_t count,
                      const bilstm_options *options, random_source *random);

void bilstm_save(const bilstm *model, GByteArray *out);

/* Returns NULL, and marks the reader, if the bytes are damaged. */
MUST_CHECK bilstm *bilstm_load(stored_reader *reader);

#endif
