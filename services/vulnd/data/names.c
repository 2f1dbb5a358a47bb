#include "services/vulnd/data/names.h"

#include <string.h>

#include "services/vulnd/data/list.h"

/* clang-format off */
static const char *const company_words[] = {
    "ab", "ag", "automation", "bv", "co", "communications", "company", "corp", "corporation",
    "electric", "electronics", "gmbh", "group", "inc", "incorporated", "international", "kg",
    "limited", "llc", "ltd", "networks", "project", "sa", "se", "software", "solutions", "systems",
    "technologies", "technology", NULL};

static const char *const product_words[] = {
    "cpu", "cpus", "device", "devices", "family", "firmare", "firmware", "plc", "plcs", "router",
    "routers", "series", NULL};

static const struct {
    const char *other, *usual;
} vendor_names[] = {
    {"allenbradley", "rockwell"}, {"deltaww", "delta"}, {"general", "ge"},
    {"hewlettpackard", "hp"}, {"hewlettpackardenterprise", "hpe"}, {"hirschmann", "belden"},
    {"phillips", "philips"}, {"tendacn", "tenda"},
    {"ubnt", "ui"}, {"ubiquiti", "ui"}, {"weidmuller", "weidmueller"},
};
/* clang-format on */

/* Full-width forms alone: folding by NFKC would also join a "™" to its word, as "tm". */
static gunichar narrowed(gunichar letter)
{
    return letter >= U'！' && letter <= U'～' ? letter - U'！' + '!' : letter;
}

char *name_words(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *composed =
        g_str_is_ascii(valid) ? NULL : g_utf8_normalize(valid, -1, G_NORMALIZE_NFC);
    GString *words = g_string_new(NULL);
    bool in_word = false;
    for (const char *at = composed ? composed : valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = narrowed(g_utf8_get_char(at));
        bool is_letter = g_unichar_isalnum(letter);
        if (is_letter && !in_word && words->len)
            g_string_append_c(words, ' ');
        if (is_letter)
            g_string_append_unichar(words, g_unichar_tolower(letter));
        else if (letter == '+')
            list_append(words, " ", "plus");
        in_word = is_letter;
    }
    g_string_replace(words, "ä", "ae", 0);
    g_string_replace(words, "ö", "oe", 0);
    g_string_replace(words, "ü", "ue", 0);
    return g_string_free(words, FALSE);
}

static char *close_up(char *words)
{
    char *out = words;
    for (const char *in = words; *in; in++)
        if (*in != ' ')
            *out++ = *in;
    *out = '\0';
    return words;
}

char *name_key(const char *text)
{
    return close_up(name_words(text));
}

/* The first word always stays. */
static void drop_last_words(char *words, const char *const *unwanted)
{
    for (char *space; (space = strrchr(words, ' ')) && g_strv_contains(unwanted, space + 1);)
        *space = '\0';
}

/* As in "SIMATIC S7-1200 CPU family (incl. SIPLUS variants)". */
static char *words_before_remark(const char *text)
{
    const char *remark = strstr(text, " (");
    g_autofree char *name =
        remark && remark > text ? g_strndup(text, (size_t)(remark - text)) : NULL;
    return name_words(name ? name : text);
}

char *name_vendor(const char *text)
{
    enum { LONG_WORD = 7, SHORTEST_REST = 3 };
    char *key = words_before_remark(text);
    drop_last_words(key, company_words);
    size_t size = strlen(close_up(key));
    for (const char *const *word = company_words; *word; word++) /* "rockwellautomation" */
        if (strlen(*word) >= LONG_WORD && size >= strlen(*word) + SHORTEST_REST &&
            g_str_has_suffix(key, *word))
            key[size -= strlen(*word)] = '\0';
    for (size_t index = 0; index < G_N_ELEMENTS(vendor_names); index++)
        if (strcmp(key, vendor_names[index].other) == 0) {
            g_free(key);
            return g_strdup(vendor_names[index].usual);
        }
    return key;
}

/* The end of `key` if it is spelt from `text` on, with short gaps between its letters. */
static const char *spelt_at(const char *text, const char *key)
{
    enum { WIDEST_GAP = 3 };
    while (*key) {
        if (*text == '+' && g_str_has_prefix(key, "plus"))
            key += strlen("plus");
        else if (g_ascii_tolower(*text) == *key)
            key++;
        else
            return NULL;
        text++;
        for (size_t gap = 0; *key && gap < WIDEST_GAP && *text && strchr(" -_./!", *text); gap++)
            text++;
    }
    return text;
}

char *name_product(const char *vendor_key, const char *text)
{
    g_autofree char *words = words_before_remark(text);
    drop_last_words(words, product_words);
    const char *rest = *vendor_key ? spelt_at(words, vendor_key) : NULL;
    return g_strdup(rest && *rest == ' ' ? rest + 1 : words);
}

static bool ends_name(const char *end)
{
    bool joined = *end && strchr("-_", *end) && g_ascii_isalnum(end[1]);
    bool decimal = *end == '.' && g_ascii_isdigit(end[1]);
    return !g_ascii_isalnum(*end) && *end != '+' && !joined && !decimal;
}

bool name_starts(const char *text, const char *key)
{
    const char *end = spelt_at(text, key);
    return end && ends_name(end);
}

const char *name_find(const char *text, const char *key, const char **end)
{
    const char initials[] = {*key, g_ascii_toupper(*key), '\0'};
    for (const char *at = text; (at = strpbrk(at, initials)); at++) {
        if (at > text && g_ascii_isalnum(at[-1]))
            continue;
        const char *after = spelt_at(at, key);
        if (after && ends_name(after)) {
            if (end)
                *end = after;
            return at;
        }
    }
    return NULL;
}

static size_t run_length(const char *text)
{
    size_t size = 0;
    while (g_ascii_isalnum(text[size]) && g_ascii_isdigit(text[size]) == g_ascii_isdigit(*text))
        size++;
    return size;
}

static void append_term(GString *terms, const char *first, size_t first_size, const char *second,
                        size_t second_size)
{
    g_string_append_len(terms, first, (gssize)first_size);
    g_string_append_len(terms, second, (gssize)second_size);
    g_string_append_c(terms, ' ');
}

void name_terms(const char *text, GString *terms)
{
    while (*text) {
        size_t size = run_length(text);
        const char *end = text + size;
        if (size)
            append_term(terms, text, size, "", 0);
        if (g_ascii_isalpha(*text) &&
            ((*end == '-' && g_ascii_isalpha(end[1])) ||
             (*end == ' ' && g_ascii_isupper(*text) && g_ascii_isupper(end[1]))))
            append_term(terms, text, size, end + 1, run_length(end + 1));
        text = size ? end : text + 1;
    }
}
