#include "services/anomalyd/topics/form.h"

#include <glib.h>

enum { SHORTEST_ID = 6, SHORTEST_GROUPED_ID = 12 };

/* Every byte of a character beyond ASCII counts as a small letter. */
static bool is_small(uint8_t byte)
{
    return g_ascii_islower(byte) || byte >= 0x80;
}

static bool is_letter(uint8_t byte)
{
    return is_small(byte) || g_ascii_isupper(byte);
}

/* Hexadecimal groups joined as in a MAC address or a UUID. Returns their length, or 0. */
static size_t grouped_id(const char *text)
{
    size_t size = 0, digits = 0;
    for (size_t at = 0;; at++) {
        size_t group = strspn(text + at, "0123456789abcdefABCDEF");
        if (group < 2 || g_ascii_isalnum(text[at + group]))
            break;
        digits += group;
        size = at += group;
        if (text[at] != ':' && text[at] != '-')
            break;
    }
    return digits >= SHORTEST_GROUPED_ID ? size : 0;
}

/* The length of the id that starts a run of letters and digits, or 0. It is hexadecimal, or a
 * serial number in which digits keep giving way to letters. */
static size_t id_at(const char *text)
{
    size_t size = 0, changes = 0;
    bool hexadecimal = true;
    for (; g_ascii_isalnum(text[size]); size++) {
        hexadecimal &= g_ascii_isxdigit(text[size]);
        changes += g_ascii_isdigit(text[size]) && g_ascii_isalpha(text[size + 1]);
    }
    size_t single = size >= SHORTEST_ID && (hexadecimal || changes >= 3) ? size : 0;
    return MAX(single, grouped_id(text));
}

/* A number that ends a level after a word or id leaves no mark: "pump", "pump2" and "pump-3" are
 * one. */
static void blank_number(topic_form *form, bool ends_level)
{
    size_t kept = form->size;
    if (kept > 0 && (form->text[kept - 1] == '-' || form->text[kept - 1] == '_'))
        kept--;
    if (ends_level && kept > 0 &&
        (is_letter(form->text[kept - 1]) || form->text[kept - 1] == FORM_ID))
        form->size = kept;
    else
        form->text[form->size++] = FORM_NUMBER;
}

static void blank(topic_form *form, const char *original)
{
    char topic[FORM_LONGEST + 1];
    *(char *)mempcpy(topic, original, strnlen(original, FORM_LONGEST)) = 0;
    form->size = form->id_count = 0;
    for (const char *at = topic; *at;) {
        size_t id = at > topic && g_ascii_isalnum(at[-1]) ? 0 : id_at(at);
        if (id) {
            form->text[form->size++] = FORM_ID;
            if (form->id_count < FORM_MOST_IDS)
                form->ids[form->id_count++] = (bytes){(const uint8_t *)original + (at - topic), id};
            at += id;
        } else if (g_ascii_isdigit(*at)) {
            at += strspn(at, "0123456789");
            blank_number(form, *at == '/' || !*at);
        } else {
            form->text[form->size++] = g_ascii_iscntrl(*at) ? 0x7F : (uint8_t)*at;
            at++;
        }
    }
}

size_t topic_word_end(const uint8_t *text, size_t start, size_t end)
{
    size_t at = start;
    while (at < end && g_ascii_isupper(text[at]))
        at++;
    if (at - start > 1 && at < end && is_small(text[at]))
        return at - 1;
    while (at < end && is_small(text[at]))
        at++;
    return at;
}

static void add_level(topic_form *form, size_t start, size_t end)
{
    size_t first_word = form->word_count;
    for (size_t at = start; at < end;) {
        size_t after = topic_word_end(form->text, at, end);
        if (after > at)
            form->words[form->word_count++] = (bytes){form->folded + at, after - at};
        at = MAX(after, at + 1);
    }
    form->levels[form->level_count++] =
        (form_level){{form->text + start, end - start}, first_word, form->word_count - first_word};
}

void topic_form_read(topic_form *form, const char *topic)
{
    blank(form, topic);
    form->level_count = form->word_count = 0;
    size_t start = 0;
    for (size_t at = 0; at < form->size; at++) {
        form->folded[at] = (uint8_t)g_ascii_tolower((char)form->text[at]);
        if (form->text[at] == '/' && form->level_count + 1 < FORM_MOST_LEVELS) {
            add_level(form, start, at);
            start = at + 1;
        }
    }
    add_level(form, start, form->size);
}
