/* Recognises a new name that says what a known one does in other words, through embeddings. */
#ifndef TOPICS_SYNONYMS_H
#define TOPICS_SYNONYMS_H

#include "common/ml/text/word_vectors.h"
#include "services/anomalyd/topics/baseline.h"

#define SYNONYMS_LEAST_COSINE 0.6

/* `embed` writes the vector of a word in lower case, or returns false if it has none. */
typedef struct {
    bool (*embed)(const void *model, const char *word, float *vector);
    const void *model;
    size_t width;
} word_embedder;

word_embedder word_embedder_of_vectors(const word_vectors *vectors);

typedef struct synonyms synonyms;

/* Takes in the words of these names. The embedder's model is borrowed. */
synonyms *synonyms_new(word_embedder embedder, const GPtrArray *names, double least_cosine);
void synonyms_free(synonyms *thesaurus);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(synonyms, synonyms_free)

/* A copy with each unknown word replaced by the nearest known one, if that is near enough. */
char *synonyms_rewrite(const synonyms *thesaurus, const char *topic);

/* topic_baseline_judge, but FIT_SYNONYM if the rewritten name is known or a sibling. */
topic_verdict synonyms_judge(const synonyms *thesaurus, const topic_baseline *baseline,
                             const char *topic);

#endif
