/* Counts how often each outcome followed each context. Both are known only by 64-bit keys, which
 * are salted, so that nobody can choose names that collide. */
#ifndef TOPICS_TALLY_H
#define TOPICS_TALLY_H

#include "common/sdk/core/bytes.h"

typedef uint64_t tally_key;
typedef struct tally tally;

tally *tally_new(void);
void tally_free(tally *counts);

/* Entries in use. Each takes at most 43 bytes. */
size_t tally_size(const tally *counts);

tally_key tally_text(const tally *counts, bytes text);
tally_key tally_join(tally_key first, tally_key second);

/* `change` is 1 or -1. Returns whether the outcome has just appeared there, or just vanished. */
bool tally_add(tally *counts, tally_key context, tally_key outcome, int change);

uint32_t tally_count(const tally *counts, tally_key context, tally_key outcome);
uint32_t tally_total(const tally *counts, tally_key context);

/* The chance that the next outcome there is a new one: Good and Turing's estimate, which is the
 * share of outcomes so far that came only once. Above 0 and below 1. */
double tally_novelty(const tally *counts, tally_key context);

#endif
