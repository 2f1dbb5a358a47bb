/* Descriptions with the labels that their sources gave them. */
#ifndef WEAKNESS_CORPUS_H
#define WEAKNESS_CORPUS_H

#include "services/vulnd/data/catalogue.h"
#include "services/vulnd/weakness/lesson.h"

typedef struct {
    const char *text;
    const char *labels[LESSON_MAX_LABELS]; /* "CWE-79", or a name that the catalogue lacks */
    uint32_t label_count;
    uint32_t year; /* of its CVE id, or else of its publication; or 0 */
    bool from_nvd;
} labelled_text;

typedef struct {
    GArray *texts; /* of labelled_text */
    const catalogue *weaknesses;
    GHashTable *by_id;
    GStringChunk *strings;
} corpus;

/* `weaknesses`, which may be empty, turns names into ids. */
corpus *corpus_new(const catalogue *weaknesses);
void corpus_free(corpus *all);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(corpus, corpus_free)

/* Takes the entries that have a label, and each CVE once: NVD's entry, or else the first. */
feed_sink corpus_sink(corpus *all);

/* The number in "CWE-79"; 0 for a name. */
unsigned label_number(const char *label);

/* Equal for texts with the same words. */
uint32_t labelled_text_hash(const labelled_text *item);

#endif
