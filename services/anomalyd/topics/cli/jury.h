/* Puts a name to every test at once: ours, and the paper's four. */
#ifndef TOPICS_JURY_H
#define TOPICS_JURY_H

#include "services/anomalyd/topics/synonyms.h"

typedef struct {
    topic_baseline *baseline;
    yardstick *stick;
    const synonyms *thesaurus; /* or NULL */
} jury;

typedef struct {
    topic_verdict verdict;
    topic_measures measures; /* after synonyms are replaced */
} jury_opinion;

/* With `apart`, the name does not count as its own nearest. */
jury_opinion jury_hear(const jury *panel, const char *topic, bool apart);

/* Bit n stands for measure n. */
enum { TEST_USAGE = 1 << MEASURES, TEST_CERTAIN = TEST_USAGE << 1 };

/* A name is suspect if any of the tests says so. */
typedef struct {
    unsigned tests;
    yardstick_population population;
    double percentile;
} jury_rule;

/* The rule's tests that find the name suspect. */
unsigned jury_objections(const jury *panel, const jury_opinion *opinion, const jury_rule *rule);

/* A baseline of all the names, or NULL if they exceed its limits. `origin` is for the message. */
MUST_CHECK topic_baseline *jury_learn(const GPtrArray *names, const char *origin,
                                      ferrule_error *error);

#endif
