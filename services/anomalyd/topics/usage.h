/* How a broker's names are made, and the signs that a new name was made otherwise.
 *
 * An honest new name differs from the known ones where they also differ from each other: mostly in
 * its last level, with a proper word. A counterfeit differs anywhere, and its new parts are scraps
 * of the old ones. So each departure counts by how rarely the known names vary at that point. */
#ifndef TOPICS_USAGE_H
#define TOPICS_USAGE_H

#include "services/anomalyd/topics/form.h"
#include "services/anomalyd/topics/frequency.h"

typedef enum {
    SIGN_DEPARTS,     /* leaves the known paths where they seldom branch */
    SIGN_ODD_KIND,    /* there, a number, id or word where there never was one */
    SIGN_ODD_DEPTH,   /* or more or fewer levels than any name there */
    SIGN_UNMATCHED,   /* no other branch ends so, though the names there mostly have their match */
    SIGN_REJOINS,     /* and later follows a known path again */
    SIGN_MOVED,       /* a known level under a new parent */
    SIGN_TORN,        /* which had always kept to the same few parents */
    SIGN_ODD_STYLE,   /* capitals, punctuation or emptiness that no level has */
    SIGN_SPLICED,     /* known words side by side that never were */
    SIGN_BROKEN_TERM, /* a word without the one that usually follows it */
    SIGN_DISPLACED,   /* a word of last levels in an inner one, or the reverse */
    SIGN_RESHUFFLED,  /* a new level of nothing but old words, on a broker that seldom has one */
    SIGN_NEW_WORD,    /* that is not English */
    SIGN_NOT_ENGLISH, /* on a broker whose words are */
    SIGN_GARBLED,     /* such a word starts as a known one does */
    SIGN_SCRAPS,      /* or is made of the known words' letters */
    SIGN_STUTTERS,    /* a word or level twice running */
    SIGN_PARALLEL,    /* for it: other branches hold the same name */
    SIGN_MATCHED,     /* for it: the opposite of SIGN_UNMATCHED */
    SIGNS,
} usage_sign;

typedef struct {
    double strength[SIGNS];
    size_t level[SIGNS];  /* where each first showed, from 1 */
    size_t shared_levels; /* at the start, with some known name */
    size_t known_levels;  /* anywhere */
    bool names_a_device;  /* a known name but for a proper word, where such words vary */
} usage_signs;

/* `change` is 1 to learn a form, and -1 to forget it. Pass each distinct form once. */
void usage_count(frequency_table *counts, const topic_form *form, int change);

/* For a form that was not counted. */
usage_signs usage_examine(const frequency_table *counts, const topic_form *form);

#endif
