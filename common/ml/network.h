/* A small neural classifier of sequences: a chain of layers, then a dense layer with one output for
 * each class. An input is `steps` × `channels` values, a step at a time; a plain feature vector is
 * one step. A network computes in its own buffers, on the calling thread, and is not thread-safe.
 */
#ifndef ML_NETWORK_H
#define ML_NETWORK_H

#include "common/ml/examples.h"
#include "common/ml/random.h"
#include "common/ml/stored.h"
#include "common/sdk/member/error.h"

enum {
    NETWORK_BATCH = 32,
    NETWORK_MAX_LAYERS = 16,
    NETWORK_MAX_EXTENT = 4096,    /* of any count of steps, channels, taps or classes */
    NETWORK_MAX_VALUES = 8 << 20, /* weights and one batch's activations, together */
};

/* These numbers are stored. */
typedef enum {
    LAYER_LINEAR,    /* a causal convolution; with one tap, a dense layer applied to each step */
    LAYER_RECTIFIED, /* the same, then ReLU */
    LAYER_RESIDUAL,  /* the same, added to its input, whose width it keeps */
    LAYER_LSTM,      /* its hidden state at every step */
    LAYER_POOL,      /* one step: each channel's maximum, then each channel's mean */
    LAYER_LAST,      /* one step: the last */
    LAYER_KIND_COUNT,
} layer_kind;

typedef struct {
    layer_kind kind;
    uint32_t width;    /* of the output, where the kind leaves that open */
    uint32_t taps;     /* steps that a convolution looks at; 0 means 1 */
    uint32_t dilation; /* the distance between them; 0 means 1 */
} layer_spec;

/* The last of the layers must leave one step. */
typedef struct {
    size_t steps, channels, classes;
    size_t layer_count;
    layer_spec layers[NETWORK_MAX_LAYERS];
} network_spec;

typedef struct network network;

/* With random weights. */
MUST_CHECK network *network_new(const network_spec *spec, random_source *random,
                                ferrule_error *error);
void network_free(network *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(network, network_free)

const network_spec *network_get_spec(const network *model);

/* Writes count × classes probabilities. */
void network_predict(network *model, const float *rows, size_t count, float *probabilities);

typedef struct {
    unsigned epochs;
    double learning_rate; /* at its peak */
    double weight_decay;
    training_watcher watcher;
} network_options;

/* The examples must have the network's width and classes. */
void network_train(network *model, const example_set *examples, const network_options *options,
                   random_source *random);

/* All weights, as one vector that the network owns. */
float *network_weights(network *model, size_t *count);

/* Returns the mean cross-entropy of up to NETWORK_BATCH examples, and writes its derivative by each
 * weight to `gradient`. */
double network_gradient(network *model, const example_set *batch, float *gradient);

/* Appends the network to `out`. */
void network_save(const network *model, GByteArray *out);

/* Returns NULL, and marks the reader, if the bytes are damaged. */
MUST_CHECK network *network_load(stored_reader *reader);

#endif
