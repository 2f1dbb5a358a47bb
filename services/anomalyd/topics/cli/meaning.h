/* The options that name a source of synonyms, and the model that they load. */
#ifndef TOPICS_MEANING_H
#define TOPICS_MEANING_H

#include "common/ml/text/bert.h"
#include "services/anomalyd/topics/synonyms.h"

typedef struct {
    char *vectors_path, *model_name;
    double least_cosine;
    word_vectors *vectors;
    bert *model;
} meaning;

enum { MEANING_OPTION_ENTRIES = 3 };

/* Sets the defaults, and writes the command-line options that change them. */
void meaning_init(meaning *source, GOptionEntry entries[MEANING_OPTION_ENTRIES]);
MUST_CHECK bool meaning_load(meaning *source, ferrule_error *error);
void meaning_clear(meaning *source);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(meaning, meaning_clear)

/* NULL if the options named no source. */
synonyms *meaning_synonyms(const meaning *source, const GPtrArray *names);

#endif
