/* Trains word vectors: skip-gram with negative sampling (Mikolov and others, 2013). */
#ifndef TEXT_SKIP_GRAM_H
#define TEXT_SKIP_GRAM_H

#include "common/ml/examples.h"
#include "common/ml/text/word_vectors.h"

/* Stands between two texts, so that no window spans both. */
#define SKIP_GRAM_BREAK UINT32_MAX

typedef struct {
    const char *const *words; /* the vocabulary */
    size_t word_count;
    const uint32_t *tokens; /* each a place in `words`, or SKIP_GRAM_BREAK */
    size_t token_count;
} skip_gram_corpus;

/* A field left at 0 takes the default in brackets. */
typedef struct {
    unsigned width;       /* [100] */
    unsigned window;      /* words on either side [5] */
    unsigned negatives;   /* [5] */
    unsigned epochs;      /* [5] */
    double learning_rate; /* at the start; it falls to nothing [0.025] */
    double thinning;      /* words commoner than this share are often skipped [0.001] */
    uint64_t seed;
    training_watcher watcher;
} skip_gram_options;

/* Trains on the calling thread. The same corpus and options give the same vectors. */
word_vectors *skip_gram_train(const skip_gram_corpus *corpus, const skip_gram_options *options);

#endif
