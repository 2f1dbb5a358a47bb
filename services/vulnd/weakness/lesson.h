/* What the learners are given. */
#ifndef WEAKNESS_LESSON_H
#define WEAKNESS_LESSON_H

#include "common/ml/examples.h"

enum { LESSON_MAX_LABELS = 4, LESSON_MAX_CLASSES = 1024 };

#define NO_CLASS UINT32_MAX

typedef struct {
    const char *text;
    uint32_t labels[LESSON_MAX_LABELS]; /* classes: at least one, and none twice */
    uint32_t label_count;
    float weight;
} lesson;

typedef struct {
    const lesson *items;
    size_t count;
    size_t classes;
    /* For each class, the vague one that people often give in its place; or NO_CLASS. */
    const uint32_t *vague_parents;
    bool multi_label;
    bool are_few; /* some settings that suit thousands of texts do not suit tens of thousands */
} lesson_set;

static inline bool lesson_has(const lesson *taught, size_t class_index)
{
    for (size_t index = 0; index < taught->label_count; index++)
        if (taught->labels[index] == class_index)
            return true;
    return false;
}

#endif
