/* BERT (Devlin and others, 2019) on the processor: as a masked language model, and as a sentence
 * model. Only bert_tune changes a model; otherwise threads may share one. */
#ifndef TEXT_BERT_H
#define TEXT_BERT_H

#include "common/ml/examples.h"
#include "common/ml/random.h"
#include "common/ml/text/wordpiece.h"

typedef struct bert bert;

/* Reads config.json, vocab.txt, model.safetensors and, if it is there, tokenizer_config.json. */
MUST_CHECK bert *bert_open(const char *folder, ferrule_error *error);
void bert_free(bert *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bert, bert_free)

const wordpiece *bert_tokeniser(const bert *model);
size_t bert_width(const bert *model);
size_t bert_vocabulary(const bert *model); /* at least the tokeniser's count */

/* Whether it can predict pieces. Sentence models come without the head that does. */
bool bert_has_head(const bert *model);

/* wordpiece_split, cut to the length that the model takes. */
GArray *bert_split(const bert *model, const char *text);

/* The last layer's state for each piece: pieces->len × bert_width. Free it with g_free. */
float *bert_encode(const bert *model, const GArray *pieces);

/* Writes rows × bert_vocabulary logits, for as many states. */
void bert_predict(const bert *model, const float *states, size_t rows, float *logits);

/* Writes the mean of the pieces' states, scaled to length 1. */
void bert_embed(const bert *model, const GArray *pieces, float *vector);

/* A copy in which each piece between [CLS] and [SEP] is [MASK] with the probability `share`. If
 * there are such pieces, at least one is. */
GArray *bert_mask(const bert *model, const GArray *pieces, double share, random_source *random);

typedef struct {
    double share; /* for bert_mask */
    unsigned epochs;
    uint64_t seed;
    training_watcher watcher;
} bert_tuning;

/* Mean cross-entropy over the whole vocabulary, on masks that tuning did not use. */
typedef struct {
    double before, after;
} bert_losses;

/* Fine-tunes the prediction head to fill masks in `texts`. The encoder stays as it is. */
bert_losses bert_tune(bert *model, const char *const *texts, size_t count,
                      const bert_tuning *tuning);

#endif
