/* The contexts under which usage_count tallies, and usage_examine looks. */
#ifndef TOPICS_USAGE_PRIVATE_H
#define TOPICS_USAGE_PRIVATE_H

#include <glib.h>

#include "services/anomalyd/topics/usage.h"

/* Each is joined with the key of what stands in brackets. */
typedef enum {
    ON_BRANCH,      /* [a path] the next level, once for each form */
    ON_BRANCH_KIND, /* [a path] the kind of each distinct next level */
    ON_DEPTH,       /* [a path] the number of levels in each form below it */
    ON_TAIL,        /* the levels after each path in a form */
    ON_TAIL_PATHS,  /* [such a tail] the set of the paths before it */
    ON_MATCHED,     /* every path, once for each of its tails that some other path has too */
    ON_PARENT,      /* [a level] the one before it */
    ON_GAP,         /* [a form but for one level] that level */
    ON_LEVEL,       /* every level, once for each path that it ends */
    ON_STYLE,       /* each pair of neighbouring classes of character, in a distinct level */
    ON_WORD,        /* every word of a distinct level */
    ON_NEXT_WORD,   /* [a word] the one after it in a level */
    ON_PLACE,       /* [a word] whether it is in the last level */
    ON_STEM,        /* the start of each distinct word */
    ON_LETTERS,     /* its runs of three letters */
    ON_ENGLISH,     /* whether it is English */
} usage_subject;

enum { EDGE = 0, STEM_SIZE = 4 }; /* EDGE stands before the first of anything, and after the last */

static inline frequency_key usage_on(usage_subject subject, frequency_key about)
{
    return frequency_join(subject, about);
}

/* A form's keys. One more level, EDGE, follows its last. */
typedef struct {
    frequency_key levels[FORM_MOST_LEVELS + 1];
    frequency_key paths[FORM_MOST_LEVELS + 1]; /* of the levels before each */
    frequency_key tails[FORM_MOST_LEVELS + 1]; /* of each level and those after it */
    frequency_key gaps[FORM_MOST_LEVELS];      /* of the levels before and after each */
} usage_keys;

void usage_keys_of(const frequency_table *counts, const topic_form *form, usage_keys *keys);

frequency_key usage_kind(const form_level *level);

/* The classes of the characters before and at `index`, which goes up to the level's size. */
frequency_key usage_style(const form_level *level, size_t index);

/* The letter at `index` and its two neighbours. */
frequency_key usage_letters(bytes word, size_t index);

#endif
