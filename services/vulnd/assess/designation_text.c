/* Finds a vendor, a model and a version in free text. Many vendors' names are ordinary words, so
 * one counts only beside one of its own products, or if it is well known and capitalised. */
#include "services/vulnd/assess/designation.h"
#include "services/vulnd/data/names.h"

enum { MOST_WORDS = 200, VENDOR_WORDS = 2, WELL_KNOWN_CVES = 20 };

typedef struct {
    const char *start, *end;
} span;

typedef struct {
    const char *text;
    span vendor, model;
    size_t strength; /* 0 nothing; 1 a vendor alone; more, the length of the model's key */
} reading;

static void try_key(reading *best, const char *key, bool anywhere)
{
    span model;
    const char *after_vendor = best->vendor.end + strspn(best->vendor.end, " ");
    if (strlen(key) <= best->strength)
        return;
    model.start = name_find(anywhere ? best->text : after_vendor, key, &model.end);
    if (model.start && (anywhere || model.start == after_vendor)) {
        best->model = model;
        best->strength = strlen(key);
    }
}

static void try_product(void *context, const product_row *row)
{
    bool is_numbered = g_ascii_isalpha(*row->key) && strpbrk(row->key, "0123456789");
    const char *number = designation_without_line(row->words);
    try_key(context, row->key, is_numbered);
    if (is_numbered && number != row->words) {
        g_autofree char *key = name_key(number);
        try_key(context, key, true);
    }
}

static span word_from(const char *text)
{
    text += strspn(text, " \t\r\n,;:()\"");
    return (span){text, text + strcspn(text, " \t\r\n,;:()\"")};
}

static char *copy(span part)
{
    return part.start ? g_strndup(part.start, (size_t)(part.end - part.start)) : g_strdup("");
}

static void try_vendor(reading *best, store *data, span vendor)
{
    g_autofree char *name = copy(vendor);
    g_autofree char *key = name_vendor(name);
    unsigned cves = designation_vendor_cves(data, key);
    if (!cves)
        return;
    reading trial = {
        best->text, vendor, {NULL, NULL}, cves >= WELL_KNOWN_CVES && !g_ascii_islower(*name)};
    store_products(data, key, "", try_product, &trial);
    bool is_longer_name =
        trial.strength && trial.strength == best->strength && vendor.start == best->vendor.start;
    if (trial.strength > best->strength || is_longer_name)
        *best = trial;
}

static void fill(char **field, span part)
{
    if (**field)
        return;
    g_free(*field);
    *field = copy(part);
}

/* After "firmware" or "version", or straight after the model. */
static span find_version(const char *text, const char *model_end)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "(?:\\G[ ,]+(?=v?\\d+\\.\\d)|\\b(?:firmware|fw|version)[ :]+)(v?\\d(?:[\\w.-]*\\w)?)",
        G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start, end;
    if (!g_regex_match_full(pattern, text, -1, (int)(model_end - text), 0, &match, NULL) ||
        !g_match_info_fetch_pos(match, 1, &start, &end))
        return (span){NULL, NULL};
    return (span){text + start, text + end};
}

void designation_read_text(designation *found, store *data, const char *text)
{
    reading best = {.text = text};
    span first = word_from(text);
    for (size_t count = 0; *first.start && count < MOST_WORDS;
         count++, first = word_from(first.end)) {
        span last = first;
        for (size_t size = 0; *last.start && size < VENDOR_WORDS;
             size++, last = word_from(last.end))
            try_vendor(&best, data, (span){first.start, last.end});
    }
    if (best.strength == 1) { /* a model that the data lacks may still stand in some CVE's text */
        span next = word_from(best.vendor.end);
        if (strcspn(next.start, "0123456789") < (size_t)(next.end - next.start))
            best.model = next;
    }
    g_autofree char *given = name_vendor(found->vendor), *named = copy(best.vendor);
    g_autofree char *key = name_vendor(named);
    if (*given && strcmp(given, key) != 0)
        return;
    fill(&found->vendor, best.vendor);
    fill(&found->model, best.model);
    if (best.model.start)
        fill(&found->firmware, find_version(text, best.model.end));
}
