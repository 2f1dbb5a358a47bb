/* Turns labelled texts into lessons: what each weighs, and which are held out. */
#ifndef WEAKNESS_SYLLABUS_H
#define WEAKNESS_SYLLABUS_H

#include "services/vulnd/weakness/corpus.h"
#include "services/vulnd/weakness/model.h"

typedef struct {
    GArray *lessons; /* the catalogue's own words, then the texts, with those held out last */
    size_t texts, held_out;
    bool by_date; /* the newest are held out, rather than a random share */
    bool is_short;
    uint32_t *vague_parents;
    GStringChunk *strings;
} syllabus;

/* `model` supplies the classes. Texts with none of them are left out. */
syllabus syllabus_draw_up(const labelled_text *texts, size_t count, const catalogue *weaknesses,
                          const weakness_model *model, uint64_t seed);
void syllabus_clear(syllabus *course);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(syllabus, syllabus_clear)

#endif
