#include "services/vulnd/assess/match.h"

#include "services/vulnd/data/names.h"

enum { QUOTE_BYTES = 50 };

typedef struct {
    store *data;
    const designation *found;
    GPtrArray *matches;
    GHashTable *by_cve;
    bool of_family;
    match *current;
    const char *firmware; /* empty unless it is definite */
} matcher;

static void match_free(void *item)
{
    match *done = item;
    g_free(done->fixed_in);
    g_free(done->versions);
    g_free(done->evidence);
    g_free(done->source);
    g_free(done->cve);
    g_free(done);
}

/* Keeps the strongest evidence for each CVE. Takes `evidence`. */
static match *note(matcher *job, const char *cve, match_kind kind, const char *source,
                   char *evidence)
{
    match *item = g_hash_table_lookup(job->by_cve, cve);
    if (item && item->kind <= kind) {
        g_free(evidence);
        return item;
    }
    if (!item) {
        item = g_new0(match, 1);
        item->cve = g_strdup(cve);
        item->versions = g_strdup("");
        g_ptr_array_add(job->matches, item);
        g_hash_table_insert(job->by_cve, item->cve, item);
    }
    g_free(item->source);
    g_free(item->evidence);
    item->kind = kind;
    item->source = g_strdup(source);
    item->evidence = evidence;
    return item;
}

/* Only NVD's own records have ranges, so only there does no bound mean every version. The single
 * version of a hardware CPE is its revision as often as its firmware, and rules nothing out. */
static version_fit fit_claim(const char *firmware, const claim_row *claim)
{
    version_fit fit = version_fit_range(firmware, &claim->versions);
    if (claim->part == 'h')
        return *claim->versions.exact && fit != FIT_INSIDE ? FIT_UNSTATED : fit;
    if (fit == FIT_UNSTATED && strcmp(claim->source, FEED_NVD) == 0)
        return *claim->versions.exact ? FIT_UNDECIDED : FIT_INSIDE;
    return fit;
}

static void weigh_versions(match *item, const char *firmware, const claim_row *claim)
{
    version_fit fit = fit_claim(firmware, claim);
    if (fit <= item->fit)
        return;
    const version_range *range = &claim->versions;
    item->fit = fit;
    g_free(item->versions);
    g_free(item->fixed_in);
    item->versions = version_describe(range);
    item->fixed_in =
        fit == FIT_INSIDE && *range->to && !range->to_included ? g_strdup(range->to) : NULL;
}

/* A program that merely runs on the hardware has versions of its own. */
static void take_firmware(void *context, const claim_row *claim)
{
    matcher *job = context;
    if (claim->part == 'o')
        weigh_versions(job->current, job->firmware, claim);
}

static void take_claim(void *context, const claim_row *claim)
{
    static const match_kind kinds[] = {[PRODUCT_VULNERABLE] = MATCH_CPE,
                                       [PRODUCT_PLATFORM] = MATCH_PLATFORM,
                                       [PRODUCT_NAMED] = MATCH_PRODUCT};
    matcher *job = context;
    if (claim->role >= G_N_ELEMENTS(kinds))
        return;
    g_autofree char *source =
        g_strjoin(" ", claim->source, *claim->advisory ? claim->advisory : NULL, NULL);
    match *item = note(job, claim->cve, job->of_family ? MATCH_FAMILY : kinds[claim->role], source,
                       g_strdup(claim->label));
    if (job->of_family && item->kind != MATCH_FAMILY)
        return;
    job->current = item;
    if (claim->role == PRODUCT_VULNERABLE)
        weigh_versions(item, job->firmware, claim);
    else if (claim->role == PRODUCT_PLATFORM && item->kind != MATCH_CPE)
        store_claims_beside(job->data, claim, take_firmware, job);
}

static void take_claims(matcher *job, const GPtrArray *keys)
{
    for (guint index = 0; index < keys->len; index++)
        store_claims_on(job->data, job->found->vendor_key, keys->pdata[index], take_claim, job);
}

/* The first place where the text names the model, and not a longer name that starts with it. */
static const char *find_model(const designation *found, const char *text, const char **end)
{
    for (const char *start; (start = name_find(text, found->short_key, end)); text = *end) {
        bool is_longer = false;
        for (guint index = 0; index < found->longer->len && !is_longer; index++)
            is_longer = name_starts(start, found->longer->pdata[index]);
        if (!is_longer)
            return start;
    }
    return NULL;
}

static char *quote(const char *text, const char *start, const char *end)
{
    const char *from = start - MIN(start - text, QUOTE_BYTES),
               *to = end + strnlen(end, QUOTE_BYTES);
    while (from > text && from < start && from[-1] != ' ')
        from++;
    while (*to && to > end && *to != ' ')
        to--;
    return g_strdup_printf("%s%.*s%s", from > text ? "…" : "", (int)(to - from), from,
                           *to ? "…" : "");
}

/* Enough letters and digits that no other vendor is likely to have used them. */
static bool is_distinctive(const char *key)
{
    size_t digits = 0;
    for (const char *at = key; *at; at++)
        digits += g_ascii_isdigit(*at);
    return g_ascii_isalpha(*key) && digits >= 3 && strlen(key) >= 6;
}

typedef struct {
    const char *vendor_key;
    bool under_vendor, by_nvd;
} filing;

static void note_filing(void *context, const claim_row *claim)
{
    filing *filed = context;
    filed->under_vendor |= strcmp(claim->vendor, filed->vendor_key) == 0;
    filed->by_nvd |= claim->role != PRODUCT_NAMED && g_str_has_prefix(claim->source, FEED_NVD);
}

static void take_mention(void *context, const mention_row *row)
{
    matcher *job = context;
    const designation *found = job->found;
    const match *known = g_hash_table_lookup(job->by_cve, row->cve);
    if (known && known->kind <= MATCH_TEXT)
        return;
    const char *end, *start = find_model(found, row->text, &end);
    if (!start)
        return;
    filing filed = {.vendor_key = found->vendor_key};
    store_claims_of(job->data, row->cve, note_filing, &filed);
    if (!filed.under_vendor && !name_find(row->text, found->vendor_key, NULL) &&
        (filed.by_nvd || !is_distinctive(found->short_key)))
        return;
    /* A name that is only words, such as "OpenSSL", turns up in other products' CVEs. */
    bool is_about_it =
        !filed.by_nvd && (filed.under_vendor || strpbrk(found->short_key, "0123456789"));
    note(job, row->cve, is_about_it ? MATCH_TEXT : MATCH_ASIDE, row->source,
         quote(row->text, start, end));
}

/* Wherever a text breaks a name, the word before its first number is an ending of its letters. */
static void require_letters(GString *terms, const char *key)
{
    int count = (int)strspn(key, "abcdefghijklmnopqrstuvwxyz");
    if (count == 0 || !g_ascii_isdigit(key[count]) || strstr(key, "plus"))
        return;
    for (int start = 0; start < count; start++)
        g_string_append_printf(terms, "%s %.*s ", start ? "OR" : "AND (", count - start,
                               key + start);
    g_string_append_c(terms, ')');
}

/* Spellings differ in where they break a name, but not in its numbers. */
static void take_mentions(matcher *job)
{
    const designation *found = job->found;
    g_autoptr(GString) terms = g_string_new(NULL);
    const char *words = found->short_words;
    for (const char *rest = words; *(rest += strcspn(rest, "0123456789"));) {
        int size = (int)strspn(rest, "0123456789");
        g_string_append_printf(terms, "%.*s ", size, rest);
        rest += size;
    }
    require_letters(terms, found->short_key);
    if (strlen(found->short_key) >= 3 && *found->vendor_key)
        store_mentions(job->data, found->vendor_key, terms->len ? terms->str : words, take_mention,
                       job);
}

GPtrArray *match_device(store *data, const designation *found)
{
    g_autoptr(GHashTable) by_cve = g_hash_table_new(g_str_hash, g_str_equal);
    matcher job = {data, found, g_ptr_array_new_with_free_func(match_free), by_cve,
                   .firmware = found->firmware_is_vague ? "" : found->firmware};
    take_claims(&job, found->keys);
    job.of_family = true;
    take_claims(&job, found->families);
    take_mentions(&job);
    return job.matches;
}
