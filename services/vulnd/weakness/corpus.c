#include "services/vulnd/weakness/corpus.h"

#include "services/vulnd/data/list.h"
#include "services/vulnd/weakness/words.h"

corpus *corpus_new(const catalogue *weaknesses)
{
    corpus *all = g_new0(corpus, 1);
    all->texts = g_array_new(FALSE, FALSE, sizeof(labelled_text));
    all->weaknesses = weaknesses;
    all->by_id = g_hash_table_new(g_str_hash, g_str_equal);
    all->strings = g_string_chunk_new(1 << 20);
    return all;
}

void corpus_free(corpus *all)
{
    if (!all)
        return;
    g_string_chunk_free(all->strings);
    g_hash_table_unref(all->by_id);
    g_array_unref(all->texts);
    g_free(all);
}

unsigned label_number(const char *label)
{
    unsigned number;
    return g_str_has_prefix(label, "CWE-") && list_next_number(&label, &number) ? number : 0;
}

uint32_t labelled_text_hash(const labelled_text *item)
{
    word_list words;
    uint32_t hash = 0;
    words_split(item->text, &words);
    for (size_t index = 0; index < words.count; index++)
        hash = words_pair(hash, words.items[index].key);
    return hash;
}

static void add_label(corpus *all, labelled_text *item, const char *label)
{
    const char *kept = g_string_chunk_insert_const(all->strings, label);
    for (size_t index = 0; index < item->label_count; index++)
        if (item->labels[index] == kept)
            return;
    if (item->label_count < LESSON_MAX_LABELS)
        item->labels[item->label_count++] = kept;
}

static void add_number(corpus *all, labelled_text *item, unsigned number)
{
    char label[sizeof "CWE-4294967295"];
    g_snprintf(label, sizeof label, "CWE-%u", number);
    add_label(all, item, label);
}

/* A cell holds ids ("CWE-79, CWE-89: SQL injection"), bare numbers, or one name. */
static void add_labels(corpus *all, labelled_text *item, const char *cell)
{
    static const char *const no_label[] = {"-",    "n/a",  "na",      "nan",
                                           "none", "null", "unknown", NULL};
    unsigned number;
    if (list_has_cwes(cell)) {
        for (cwe_reader reader = list_read_cwes(cell); list_next_cwe(&reader, &number);)
            add_number(all, item, number);
    } else if ((number = catalogue_named(all->weaknesses, cell))) {
        add_number(all, item, number);
    } else {
        g_autofree char *lower = g_ascii_strdown(cell, -1);
        if (!g_strv_contains(no_label, lower))
            add_label(all, item, cell);
    }
}

static void take(void *context, const cve_entry *entry)
{
    corpus *all = context;
    labelled_text item = {.from_nvd = g_str_has_prefix(entry->source, FEED_NVD)};
    add_labels(all, &item, entry->cwes);
    if (item.label_count == 0 || !*entry->description || entry->rejected)
        return;
    bool has_id = g_str_has_prefix(entry->id, "CVE-");
    const char *date = has_id ? entry->id : entry->published;
    if (!list_next_number(&date, &item.year) || item.year < 1980 || item.year > 2200)
        item.year = 0;

    guint place = has_id ? GPOINTER_TO_UINT(g_hash_table_lookup(all->by_id, entry->id)) : 0;
    labelled_text *earlier = place ? &g_array_index(all->texts, labelled_text, place - 1) : NULL;
    if (earlier && earlier->from_nvd == item.from_nvd &&
        strcmp(earlier->text, entry->description) == 0)
        add_labels(all, earlier, entry->cwes); /* a table with a row for each label */
    if (earlier && earlier->from_nvd >= item.from_nvd)
        return;
    item.text = g_string_chunk_insert(all->strings, entry->description);
    if (earlier) {
        *earlier = item;
        return;
    }
    g_array_append_val(all->texts, item);
    if (has_id)
        g_hash_table_insert(all->by_id, g_string_chunk_insert(all->strings, entry->id),
                            GUINT_TO_POINTER(all->texts->len));
}

feed_sink corpus_sink(corpus *all)
{
    return (feed_sink){.context = all, .cve = take};
}
