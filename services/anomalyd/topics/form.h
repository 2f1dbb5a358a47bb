/* A topic name taken apart into levels and words, with its numbers and ids blanked out. Numbered
 * siblings, and devices that differ only in their id, have the same form. */
#ifndef TOPICS_FORM_H
#define TOPICS_FORM_H

#include <ferrule/message.h>

#include "common/sdk/core/bytes.h"

enum { FORM_LONGEST = FERRULE_MAX_TOPIC, FORM_MOST_LEVELS = 32, FORM_MOST_IDS = 8 };

/* Bytes that no topic may hold stand for what was blanked. */
enum { FORM_NUMBER = 1, FORM_ID = 2 };

typedef struct {
    bytes text;
    size_t first_word, word_count;
} form_level;

/* It points into itself, so it cannot be copied. */
typedef struct {
    uint8_t text[FORM_LONGEST], folded[FORM_LONGEST];
    size_t size;
    form_level levels[FORM_MOST_LEVELS]; /* the last takes whatever is left */
    size_t level_count;
    bytes words[FORM_LONGEST]; /* in lower case: "MaxDC_power" has max, dc and power */
    size_t word_count;
    bytes ids[FORM_MOST_IDS]; /* in the topic itself */
    size_t id_count;
} topic_form;

/* Reads at most FORM_LONGEST bytes. */
void topic_form_read(topic_form *form, const char *topic);

/* Where the word that starts at `start` ends; `start` if none does. Capitals make one word, unless
 * the last of them starts the next: "DCPower". */
size_t topic_word_end(const uint8_t *text, size_t start, size_t end);

#endif
