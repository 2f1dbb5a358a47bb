#include "services/anomalyd/topics/english.h"
#include "services/anomalyd/topics/usage_private.h"

void usage_keys_of(const frequency_table *counts, const topic_form *form, usage_keys *keys)
{
    size_t count = form->level_count;
    keys->paths[0] = keys->levels[count] = EDGE;
    for (size_t index = 0; index < count; index++) {
        keys->levels[index] = frequency_text(counts, form->levels[index].text);
        keys->paths[index + 1] = frequency_join(keys->paths[index], keys->levels[index]);
    }
    keys->tails[count] = EDGE;
    for (size_t index = count; index-- > 0;) {
        keys->gaps[index] = frequency_join(keys->paths[index], keys->tails[index + 1]);
        keys->tails[index] = frequency_join(keys->tails[index + 1], keys->levels[index]);
    }
}

frequency_key usage_kind(const form_level *level)
{
    if (memchr(level->text.data, FORM_ID, level->text.size))
        return FORM_ID;
    return level->word_count ? 'a' : level->text.size ? FORM_NUMBER : EDGE;
}

static uint8_t class_at(bytes text, size_t index)
{
    uint8_t byte = index < text.size ? text.data[index] : EDGE;
    return g_ascii_isupper(byte) ? 'A' : g_ascii_islower(byte) ? 'a' : MIN(byte, 0x80);
}

/* Before the first character, index - 1 wraps round to beyond the last. */
frequency_key usage_style(const form_level *level, size_t index)
{
    return (frequency_key)class_at(level->text, index - 1) << 8 | class_at(level->text, index);
}

frequency_key usage_letters(bytes word, size_t index)
{
    frequency_key key = 0;
    for (size_t at = index - 1; at != index + 2; at++)
        key = key << 8 | (at < word.size ? word.data[at] : EDGE);
    return key;
}

static void count_spelling(frequency_table *counts, bytes word, int change)
{
    frequency_add(counts, usage_on(ON_ENGLISH, 0), english_has(word), change);
    if (word.size >= STEM_SIZE)
        frequency_add(counts, usage_on(ON_STEM, 0),
                      frequency_text(counts, (bytes){word.data, STEM_SIZE}), change);
    for (size_t index = 0; index < word.size; index++)
        frequency_add(counts, usage_on(ON_LETTERS, 0), usage_letters(word, index), change);
}

static void count_level(frequency_table *counts, const topic_form *form, const form_level *level,
                        int change)
{
    for (size_t index = 0; index <= level->text.size; index++)
        frequency_add(counts, usage_on(ON_STYLE, 0), usage_style(level, index), change);
    const bytes *words = form->words + level->first_word;
    for (size_t index = 0; index < level->word_count; index++) {
        frequency_key word = frequency_text(counts, words[index]);
        frequency_key next =
            index + 1 < level->word_count ? frequency_text(counts, words[index + 1]) : EDGE;
        frequency_add(counts, usage_on(ON_NEXT_WORD, word), next, change);
        if (frequency_add(counts, usage_on(ON_WORD, 0), word, change))
            count_spelling(counts, words[index], change);
    }
}

/* A tail's second path also makes a match for its first. */
static void count_tail(frequency_table *counts, frequency_key path, frequency_key tail, int change)
{
    frequency_add(counts, usage_on(ON_TAIL, 0), tail, change);
    uint32_t others = frequency_count(counts, usage_on(ON_TAIL, 0), tail) - (change > 0);
    frequency_key paths = frequency_flip(counts, usage_on(ON_TAIL_PATHS, tail), path);
    if (others > 0)
        frequency_add(counts, usage_on(ON_MATCHED, 0), path, change);
    if (others == 1)
        frequency_add(counts, usage_on(ON_MATCHED, 0), change > 0 ? paths ^ path : paths, change);
}

/* Each finer part is counted only when the coarser one appears or vanishes. So a prefix that a
 * thousand names share weighs as one use of its words. */
void usage_count(frequency_table *counts, const topic_form *form, int change)
{
    usage_keys keys;
    usage_keys_of(counts, form, &keys);
    size_t count = form->level_count;
    for (size_t index = 0; index < count; index++) {
        const form_level *level = &form->levels[index];
        frequency_key path = keys.paths[index], key = keys.levels[index];
        frequency_add(counts, usage_on(ON_GAP, keys.gaps[index]), key, change);
        frequency_add(counts, usage_on(ON_DEPTH, path), count, change);
        count_tail(counts, path, keys.tails[index], change);
        for (size_t word = level->first_word; word < level->first_word + level->word_count; word++)
            frequency_add(counts, usage_on(ON_PLACE, frequency_text(counts, form->words[word])),
                          index + 1 == count, change);
        if (!frequency_add(counts, usage_on(ON_BRANCH, path), key, change))
            continue;
        frequency_add(counts, usage_on(ON_BRANCH_KIND, path), usage_kind(level), change);
        frequency_add(counts, usage_on(ON_PARENT, key), index ? keys.levels[index - 1] : EDGE,
                      change);
        if (frequency_add(counts, usage_on(ON_LEVEL, 0), key, change))
            count_level(counts, form, level, change);
    }
    frequency_add(counts, usage_on(ON_BRANCH, keys.paths[count]), EDGE, change);
}
