#include "common/io/cell.h"
#include "common/runtime/times.h"
#include "services/vulnd/data/cpe.h"
#include "services/vulnd/data/feed_formats.h"
#include "services/vulnd/data/list.h"

void cve_draft_clear(cve_draft *draft)
{
    if (!draft->products)
        return;
    g_string_chunk_free(draft->strings);
    g_string_free(draft->cwes, TRUE);
    g_array_unref(draft->products);
}

void cve_draft_start(cve_draft *draft, const char *source)
{
    if (!draft->products) {
        draft->products = g_array_new(FALSE, FALSE, sizeof(product_entry));
        draft->cwes = g_string_new(NULL);
        draft->strings = g_string_chunk_new(1024);
    }
    g_array_set_size(draft->products, 0);
    g_string_truncate(draft->cwes, 0);
    g_string_chunk_clear(draft->strings);
    draft->entry = (cve_entry){.id = "",
                               .source = source,
                               .advisory = "",
                               .published = "",
                               .modified = "",
                               .description = "",
                               .required_action = ""};
}

void cve_draft_add_cwe(cve_draft *draft, const char *label)
{
    if (!g_str_has_prefix(label, "NVD-CWE-"))
        list_append(draft->cwes, ";", label);
}

static product_entry *add(cve_draft *draft, product_entry product)
{
    g_array_append_val(draft->products, product);
    return &g_array_index(draft->products, product_entry, draft->products->len - 1);
}

product_entry *cve_draft_add_cpe(cve_draft *draft, const char *cpe, product_role role)
{
    cpe_name name;
    if (!cpe_parse(g_string_chunk_insert(draft->strings, cpe), &name))
        return NULL;
    version_range versions = {name.version, name.update, "", "", false, false};
    return add(draft, (product_entry){role, name.part, 0, name.vendor, name.product, versions});
}

static bool is_name(const char *text)
{
    return *text && g_ascii_strcasecmp(text, "n/a") != 0 &&
           g_ascii_strcasecmp(text, "unknown") != 0;
}

product_entry *cve_draft_add_name(cve_draft *draft, const char *vendor, const char *product)
{
    if (!is_name(product))
        return NULL;
    return add(draft, (product_entry){PRODUCT_NAMED, 0, 0, is_name(vendor) ? vendor : "", product,
                                      VERSION_RANGE_UNSTATED});
}

/* Dates are compared as text, so each must start as ISO 8601 does. */
static bool spell_date(cve_draft *draft, const char **date, ferrule_error *error)
{
    const char *text = *date;
    if (!*text || (strspn(text, "0123456789") == 4 && (!text[4] || text[4] == '-')))
        return true;
    int64_t day_first_ms, month_first_ms;
    bool day_first = cell_date(text, true, &day_first_ms);
    bool month_first = cell_date(text, false, &month_first_ms);
    if (day_first && month_first ? day_first_ms != month_first_ms : !day_first && !month_first)
        return error_set(error, FERRULE_INVALID,
                         "the date \"%.40s\" %s; write dates as 2024-12-31, or give the file as it "
                         "was downloaded",
                         text, day_first ? "can be read in two ways" : "is unreadable");
    int64_t time_ms = day_first ? day_first_ms : month_first_ms;
    times_text spelt = times_format(time_ms);
    if (time_ms % (G_TIME_SPAN_DAY / G_TIME_SPAN_MILLISECOND) == 0)
        spelt.text[strcspn(spelt.text, "T")] = '\0';
    *date = g_string_chunk_insert(draft->strings, spelt.text);
    return true;
}

bool cve_draft_deliver(cve_draft *draft, const feed_sink *sink, ferrule_error *error)
{
    if (!spell_date(draft, &draft->entry.published, error) ||
        !spell_date(draft, &draft->entry.modified, error))
        return false;
    g_autofree char *id = g_ascii_strup(draft->entry.id, -1);
    cve_entry entry = draft->entry;
    entry.id = id;
    entry.cwes = draft->cwes->str;
    entry.products = (const product_entry *)draft->products->data;
    entry.product_count = draft->products->len;
    if (sink->cve)
        sink->cve(sink->context, &entry);
    return true;
}
