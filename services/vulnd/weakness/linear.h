/* A sparse linear model over a text's words, their stems, and pairs of neighbouring stems. */
#ifndef WEAKNESS_LINEAR_H
#define WEAKNESS_LINEAR_H

#include "common/ml/random.h"
#include "common/ml/stored.h"
#include "common/sdk/member/error.h"
#include "services/vulnd/weakness/lesson.h"
#include "services/vulnd/weakness/words.h"

typedef struct linear linear;

linear *linear_train(const lesson_set *lessons, random_source *random);
void linear_free(linear *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(linear, linear_free)

/* Writes a score for each class. Not thread-safe. */
void linear_score(linear *model, const word_list *words, float *scores);

/* Writes each word's share of a class's score, for the text that was scored last. */
void linear_explain(const linear *model, const word_list *words, size_t class_index, float *shares);

void linear_save(const linear *model, GByteArray *out);

/* Returns NULL, and marks the reader, if the bytes are damaged. */
MUST_CHECK linear *linear_load(stored_reader *reader, size_t classes);

#endif
