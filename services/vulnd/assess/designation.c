/* Two names are one product if they are equal once spaces, marks and words such as "firmware" are
 * gone, or if they differ only by the name of a line before the model number: "S7-1200" is
 * "SIMATIC S7-1200". Nothing else is: a letter more makes another product. */
#include "services/vulnd/assess/designation.h"

#include "services/vulnd/assess/version.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/data/names.h"

enum { MOST_SIMILAR = 8 };

const char *designation_without_line(const char *words)
{
    const char *digit = words + strcspn(words, "0123456789"), *start = digit;
    if (!*digit)
        return words;
    while (start > words && start[-1] != ' ')
        start--;
    if (start == digit && start > words) /* a bare number needs the word before it */
        for (start--; start > words && start[-1] != ' ';)
            start--;
    return start;
}

static void count_cves(void *total, G_GNUC_UNUSED const char *cwes, unsigned cves)
{
    *(unsigned *)total += cves;
}

unsigned designation_vendor_cves(store *data, const char *vendor_key)
{
    unsigned total = 0;
    store_profile(data, vendor_key, count_cves, &total);
    return total;
}

/* "Rockwell Automation/Allen-Bradley" is known by its first words. */
static char *find_vendor_key(store *data, const char *vendor)
{
    g_autofree char *words = name_words(vendor);
    g_autofree char *key = name_vendor(vendor);
    for (char *space; !designation_vendor_cves(data, key); key = name_vendor(words)) {
        if (!(space = strrchr(words, ' ')) || space - words < 4)
            return name_vendor(vendor);
        *space = '\0';
        g_free(key);
    }
    return g_steal_pointer(&key);
}

static void suggest(designation *found, const product_row *row)
{
    size_t place = 0;
    while (place < json_array_size(found->similar) &&
           json_whole(json_array_get(found->similar, place), "cves") >= (int)row->cves)
        place++;
    if (place == MOST_SIMILAR)
        return;
    json_array_insert_new(found->similar, place,
                          json_pack("{ss ss si}", "vendor", row->vendor, "model", row->words,
                                    "cves", (int)row->cves));
    json_array_remove(found->similar, MOST_SIMILAR);
}

typedef struct {
    designation *found;
    const char *key;
    char *best; /* of several candidates, the one with most CVEs */
    unsigned best_cves, all_cves;
    bool has_exact;
} search;

static void search_clear(search *hunt)
{
    g_free(hunt->best);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(search, search_clear)

static void compete(search *hunt, const char *candidate, unsigned cves)
{
    hunt->all_cves += cves;
    if (cves <= hunt->best_cves)
        return;
    g_free(hunt->best);
    hunt->best = g_strdup(candidate);
    hunt->best_cves = cves;
}

/* Whether `words` is a line's name and then `key`. */
static bool is_in_a_line(const char *words, const char *key)
{
    for (const char *at = words; *at && !g_ascii_isdigit(*at); at++) {
        g_autofree char *rest = *at == ' ' ? name_key(at) : NULL;
        if (rest && strcmp(rest, key) == 0)
            return true;
    }
    return false;
}

static bool is_model_number(const char *key)
{
    return g_ascii_isalpha(*key) && strpbrk(key, "0123456789");
}

static void weigh_product(void *context, const product_row *row)
{
    search *hunt = context;
    designation *found = hunt->found;
    if (strcmp(row->key, hunt->key) == 0 ||
        (is_model_number(row->key) && is_in_a_line(found->words, row->key)))
        g_ptr_array_add(found->keys, g_strdup(row->key));
    else if (is_model_number(hunt->key) && is_in_a_line(row->words, hunt->key))
        compete(hunt, row->key, row->cves);
}

static void note_other_product(void *context, const product_row *row)
{
    designation *found = ((search *)context)->found;
    if (g_ptr_array_find_with_equal_func(found->keys, row->key, g_str_equal, NULL))
        return;
    suggest(found, row);
    const char *tail = strstr(row->key, found->short_key);
    if (tail && strlen(tail) > strlen(found->short_key))
        g_ptr_array_add(found->longer, g_strdup(tail));
}

static void note_family(void *context, const product_row *row)
{
    search *hunt = context;
    if (strcmp(row->key, hunt->key) == 0 || is_in_a_line(row->words, hunt->key))
        g_ptr_array_add(hunt->found->families, g_strdup(row->key));
}

static void find_families(designation *found, store *data)
{
    g_autofree char *words = g_strdup(found->short_words);
    for (char *space; (space = strrchr(words, ' '));) {
        *space = '\0';
        g_autofree char *key = name_key(words);
        if (is_model_number(key) && strlen(key) > strlen("s7"))
            store_products(data, found->vendor_key, key, note_family,
                           &(search){.found = found, .key = key});
    }
}

static void set_words(designation *found, char *words)
{
    g_free(found->words);
    g_free(found->short_key);
    found->words = words;
    found->short_words = designation_without_line(words);
    found->short_key = name_key(found->short_words);
}

static void adopt_spelling(void *context, const product_row *row)
{
    designation *found = context;
    if (strcmp(row->vendor, found->vendor_key) == 0)
        set_words(found, g_strdup(row->words));
}

static void find_products(designation *found, store *data)
{
    set_words(found, name_product(found->vendor_key, found->model));
    if (!*found->vendor_key || !*found->short_key)
        return;
    g_autofree char *key = name_key(found->words);
    store_makers(data, key, adopt_spelling, found);
    g_auto(search) hunt = {.found = found, .key = key};
    store_products(data, found->vendor_key, found->short_key, weigh_product, &hunt);
    if (hunt.best)
        g_ptr_array_add(found->keys, g_strdup(hunt.best));
    store_products(data, found->vendor_key, found->short_key, note_other_product, &hunt);
    find_families(found, data);
}

static void weigh_maker(void *context, const product_row *row)
{
    search *hunt = context;
    compete(hunt, row->vendor, row->cves);
    hunt->has_exact |= strcmp(row->vendor, row->key) == 0;
    suggest(hunt->found, row);
}

/* Other vendors' products of this name are suggestions, unless the vendor is open to doubt and one
 * of them is plainly meant: it has four in five of the CVEs, or is called what the product is. */
static void find_maker(designation *found, store *data, bool may_adopt)
{
    g_autofree char *key = name_key(found->words);
    g_auto(search) hunt = {.found = found, .key = key};
    store_makers(data, key, weigh_maker, &hunt);
    if (!may_adopt || !hunt.best || !(hunt.has_exact || 5 * hunt.best_cves >= 4 * hunt.all_cves))
        return;
    g_free(found->vendor);
    g_free(found->vendor_key);
    found->vendor = g_strdup(hunt.has_exact ? key : hunt.best);
    found->vendor_key = g_strdup(found->vendor);
    json_array_clear(found->similar);
    find_products(found, data);
}

designation designation_find(store *data, const device *item)
{
    designation found = {.vendor = g_strdup(item->vendor),
                         .model = g_strdup(item->model),
                         .firmware = g_strdup(item->firmware),
                         .keys = g_ptr_array_new_with_free_func(g_free),
                         .families = g_ptr_array_new_with_free_func(g_free),
                         .longer = g_ptr_array_new_with_free_func(g_free),
                         .similar = json_array()};
    if (!*item->model || (!*item->vendor && !item->vendor_is_hint)) {
        g_autofree char *text = g_strjoin(" ", item->vendor, item->model, item->text, NULL);
        designation_read_text(&found, data, text);
    }
    found.firmware_is_vague = version_is_vague(found.firmware);
    found.vendor_key = find_vendor_key(data, found.vendor);
    find_products(&found, data);
    if (found.keys->len == 0 && *found.words)
        find_maker(&found, data, item->vendor_is_hint || !*found.vendor);
    return found;
}

void designation_clear(designation *found)
{
    json_decref(found->similar);
    g_ptr_array_unref(found->longer);
    g_ptr_array_unref(found->families);
    g_ptr_array_unref(found->keys);
    g_free(found->short_key);
    g_free(found->words);
    g_free(found->vendor_key);
    g_free(found->firmware);
    g_free(found->model);
    g_free(found->vendor);
}
