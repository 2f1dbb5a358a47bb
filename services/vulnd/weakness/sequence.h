/* The Bi-LSTM, with the vocabulary that turns texts into its tokens. */
#ifndef WEAKNESS_SEQUENCE_H
#define WEAKNESS_SEQUENCE_H

#include "common/ml/bilstm.h"
#include "common/ml/text/word_vectors.h"
#include "services/vulnd/weakness/lesson.h"
#include "services/vulnd/weakness/words.h"

typedef struct sequence sequence;

/* Untrained, with the lessons' words as its vocabulary. Their vectors come from `given`, at most
 * BILSTM_MAX_WIDTH wide, or if that is NULL are learnt from the lessons' texts by Word2Vec. */
sequence *sequence_new(const lesson_set *lessons, const word_vectors *given, random_source *random);
void sequence_free(sequence *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sequence, sequence_free)

/* Trains on the first lessons, and stops early by the last `held_out` of them. `options` need give
 * only the epochs, the rate and the watcher. Returns the epoch that was kept. */
unsigned sequence_train(sequence *model, const lesson_set *lessons, size_t held_out,
                        bilstm_options options, random_source *random);

/* Writes count × classes scores. Not thread-safe. */
void sequence_score(sequence *model, const char *const *texts, size_t count, float *scores);

/* Writes each word's share of a class's score. */
void sequence_explain(sequence *model, const word_list *words, size_t class_index, float *shares);

void sequence_save(const sequence *model, GByteArray *out);

/* Returns NULL, and marks the reader, if the bytes are damaged. */
MUST_CHECK sequence *sequence_load(stored_reader *reader, size_t classes);

#endif
