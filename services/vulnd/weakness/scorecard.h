/* How well models did on texts that they were not trained on. */
#ifndef WEAKNESS_SCORECARD_H
#define WEAKNESS_SCORECARD_H

#include "services/vulnd/weakness/corpus.h"
#include "services/vulnd/weakness/model.h"

typedef struct scorecard scorecard;

scorecard *scorecard_new(void);
void scorecard_free(scorecard *card);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scorecard, scorecard_free)

/* A guess is right if it is any of a text's labels. A text whose labels the model lacks counts as
 * wrong. Several models may add to one card, as the folds of a cross-validation do. */
void scorecard_add(scorecard *card, weakness_model *model, const labelled_text *texts, size_t count,
                   double confidence);

/* The fields are described in docs/weakness.md. The card must hold a text. */
json_t *scorecard_to_json(const scorecard *card);

#endif
