#include <math.h>

#include "services/anomalyd/topics/english.h"
#include "services/anomalyd/topics/usage_private.h"

/* Caps keep a large broker's certainty, or a long name, from outweighing all else. */
enum { MOST_BITS = 8, MOST_PARALLELS = 7, MOST_NEW_WORDS = 3, WORDS_FOR_ALL_LETTERS = 600 };

typedef struct {
    const frequency_table *counts;
    const topic_form *form;
    usage_keys keys;
    usage_signs signs;
    size_t level; /* the one in hand, from 0 */
    size_t new_levels, new_words;
} examination;

static void note(examination *look, usage_sign sign, double strength)
{
    if (look->signs.strength[sign] == 0)
        look->signs.level[sign] = MIN(look->level + 1, look->form->level_count);
    look->signs.strength[sign] += strength;
}

/* For a sign that does not add up: the strongest showing stands. */
static void note_peak(examination *look, usage_sign sign, double strength)
{
    note(look, sign, fmax(strength - look->signs.strength[sign], 0));
}

static uint32_t seen(const examination *look, usage_subject subject, frequency_key about,
                     frequency_key outcome)
{
    return frequency_count(look->counts, usage_on(subject, about), outcome);
}

static uint32_t total(const examination *look, usage_subject subject, frequency_key about)
{
    return frequency_total(look->counts, usage_on(subject, about));
}

static double bits(double chance)
{
    return fmin(-log2(chance), MOST_BITS);
}

/* How unexpected a new outcome is. Nothing is, in a context that is itself new. */
static double surprise(const examination *look, usage_subject subject, frequency_key about)
{
    return total(look, subject, about)
               ? bits(frequency_novelty(look->counts, usage_on(subject, about)))
               : 0;
}

static void examine_new_word(examination *look, bytes word)
{
    if (++look->new_words > MOST_NEW_WORDS || english_has(word))
        return;
    double known_words = total(look, ON_ENGLISH, 0);
    note(look, SIGN_NEW_WORD, 1);
    double english_share = seen(look, ON_ENGLISH, 0, true) / (known_words + 1);
    note_peak(look, SIGN_NOT_ENGLISH, english_share * english_share);
    if (word.size >= STEM_SIZE &&
        seen(look, ON_STEM, 0, frequency_text(look->counts, (bytes){word.data, STEM_SIZE})))
        note_peak(look, SIGN_GARBLED, 1);
    double familiar = 0;
    for (size_t index = 0; index < word.size; index++)
        familiar += seen(look, ON_LETTERS, 0, usage_letters(word, index)) > 0;
    note_peak(look, SIGN_SCRAPS,
              familiar / (double)word.size - known_words / WORDS_FOR_ALL_LETTERS);
}

static void examine_new_level(examination *look, const form_level *level)
{
    look->new_levels++;
    for (size_t index = 0; index <= level->text.size; index++)
        if (!seen(look, ON_STYLE, 0, usage_style(level, index)))
            note_peak(look, SIGN_ODD_STYLE, surprise(look, ON_STYLE, 0));
    const bytes *words = look->form->words + level->first_word;
    for (size_t index = 0; index < level->word_count; index++) {
        frequency_key word = frequency_text(look->counts, words[index]);
        frequency_key next =
            index + 1 < level->word_count ? frequency_text(look->counts, words[index + 1]) : EDGE;
        if (!seen(look, ON_WORD, 0, word)) {
            examine_new_word(look, words[index]);
            continue;
        }
        note(look, SIGN_DISPLACED,
             !seen(look, ON_PLACE, word, look->level + 1 == look->form->level_count));
        if (!seen(look, ON_NEXT_WORD, word, next)) {
            note(look, SIGN_BROKEN_TERM, surprise(look, ON_NEXT_WORD, word));
            note(look, SIGN_SPLICED, seen(look, ON_WORD, 0, next) > 0);
        }
    }
}

static void examine_level(examination *look)
{
    frequency_key key = look->keys.levels[look->level];
    frequency_key parent = look->level ? look->keys.levels[look->level - 1] : EDGE;
    if (!seen(look, ON_LEVEL, 0, key)) {
        examine_new_level(look, &look->form->levels[look->level]);
    } else if (seen(look, ON_PARENT, key, parent)) {
        note_peak(look, SIGN_REJOINS, 1);
    } else {
        note(look, SIGN_MOVED, 1);
        note(look, SIGN_TORN, surprise(look, ON_PARENT, key));
    }
}

static void examine_departure(examination *look)
{
    frequency_key path = look->keys.paths[look->level];
    note(look, SIGN_DEPARTS, fmax(surprise(look, ON_BRANCH, path) - 1, 0));
    if (look->level == look->form->level_count)
        return;
    const form_level *level = &look->form->levels[look->level];
    note(look, SIGN_ODD_KIND, !seen(look, ON_BRANCH_KIND, path, usage_kind(level)));
    double names = total(look, ON_DEPTH, path);
    if (!seen(look, ON_DEPTH, path, look->form->level_count))
        note(look, SIGN_ODD_DEPTH, bits(1 / (1 + names)));
    bool matched = seen(look, ON_TAIL, 0, look->keys.tails[look->level]) > 0;
    note(look, matched ? SIGN_MATCHED : SIGN_UNMATCHED,
         seen(look, ON_MATCHED, 0, path) / fmax(names, 1));
}

static bool same_text(bytes one, bytes other)
{
    return one.size == other.size && memcmp(one.data, other.data, one.size) == 0;
}

/* Only repeats that end in the new part count: the known part may well have its own. */
static void examine_repeats(examination *look)
{
    const topic_form *form = look->form;
    const form_level *level = &form->levels[look->level];
    if (look->level > 0 && look->keys.levels[look->level] == look->keys.levels[look->level - 1])
        note_peak(look, SIGN_STUTTERS, 1);
    for (size_t index = level->first_word; index < level->first_word + level->word_count; index++)
        if (index > 0 && same_text(form->words[index - 1], form->words[index]))
            note_peak(look, SIGN_STUTTERS, 1);
}

static bool names_a_device(const examination *look)
{
    size_t level = look->signs.shared_levels;
    const double *strength = look->signs.strength;
    return level + 1 < look->form->level_count && look->new_words > 0 &&
           total(look, ON_GAP, look->keys.gaps[level]) > 0 &&
           total(look, ON_BRANCH_KIND, look->keys.paths[level]) > 1 &&
           strength[SIGN_NEW_WORD] + strength[SIGN_ODD_KIND] + strength[SIGN_ODD_STYLE] == 0;
}

usage_signs usage_examine(const frequency_table *counts, const topic_form *form)
{
    examination look = {.counts = counts, .form = form};
    usage_keys_of(counts, form, &look.keys);
    size_t count = form->level_count, parallels = 0;
    for (size_t index = 0; index < count; index++) {
        look.signs.known_levels += seen(&look, ON_LEVEL, 0, look.keys.levels[index]) > 0;
        parallels += index + 1 < count ? total(&look, ON_GAP, look.keys.gaps[index]) : 0;
    }
    while (look.level < count &&
           seen(&look, ON_BRANCH, look.keys.paths[look.level], look.keys.levels[look.level]))
        look.level++;
    look.signs.shared_levels = look.level;
    examine_departure(&look);
    for (; look.level < count; look.level++) {
        examine_level(&look);
        examine_repeats(&look);
    }
    look.level = look.signs.shared_levels;
    if (look.new_levels > 0 && look.new_words == 0)
        note(&look, SIGN_RESHUFFLED, bits(1 - frequency_novelty(counts, usage_on(ON_WORD, 0))));
    note(&look, SIGN_PARALLEL, log2(1 + (double)MIN(parallels, MOST_PARALLELS)));
    look.signs.names_a_device = names_a_device(&look);
    return look.signs;
}
