/* Counts how often each outcome followed each context. Both are known only by 64-bit keys, which
 * are salted, so that nobody can choose names that collide. */
#ifndef TOPICS_FREQUENCY_H
#define TOPICS_FREQUENCY_H

#include <glib.h>

#include "common/sdk/core/bytes.h"

typedef uint64_t frequency_key;
typedef struct frequency_table frequency_table;

frequency_table *frequency_new(void);
void frequency_free(frequency_table *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(frequency_table, frequency_free)

/* Entries in use. Each takes at most 64 bytes. */
size_t frequency_size(const frequency_table *counts);

frequency_key frequency_text(const frequency_table *counts, bytes text);
frequency_key frequency_join(frequency_key first, frequency_key second);

/* `change` is 1 or -1. Returns whether the outcome has just appeared there, or just vanished. */
bool frequency_add(frequency_table *counts, frequency_key context, frequency_key outcome,
                   int change);

uint32_t frequency_count(const frequency_table *counts, frequency_key context,
                         frequency_key outcome);
uint32_t frequency_total(const frequency_table *counts, frequency_key context);

/* The chance that the next outcome there is a new one: Good and Turing's estimate, which is the
 * share of outcomes so far that came only once. Above 0 and below 1. */
double frequency_novelty(const frequency_table *counts, frequency_key context);

/* Flips `member` into or out of a set that is kept only as the exclusive or of its members, and
 * returns that. Of a set of one, it is the member. `set` must not also be a context. */
frequency_key frequency_flip(frequency_table *counts, frequency_key set, frequency_key member);

#endif
