/* Decides what a model's classes are, and which of them each label counts as. */
#ifndef WEAKNESS_CLASSES_H
#define WEAKNESS_CLASSES_H

#include "common/sdk/member/json.h"
#include "services/vulnd/weakness/corpus.h"

typedef enum {
    SCOPE_AUTO, /* the view, if three labels in four have a place in it */
    SCOPE_VIEW, /* each label's nearest ancestor in view 1003; labels with none are dropped */
    SCOPE_ALL,
} class_scope;

typedef struct {
    class_scope scope;
    unsigned least_texts; /* a class with fewer is rare */
    bool drop_rare;       /* rather than count it as an ancestor */
} class_rules;

/* [{"id": "CWE-787", "name": …, "covers": ["CWE-787", "CWE-121", …], "parents": [{"id", "name"}]}],
 * the commonest first, with each one's parents the nearest first. */
json_t *classes_choose(const labelled_text *texts, size_t count, const catalogue *weaknesses,
                       class_rules rules);

#endif
