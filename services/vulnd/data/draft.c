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

void cve_draft_deliver(cve_draft *draft, const feed_sink *sink)
{
    draft->entry.cwes = draft->cwes->str;
    draft->entry.products = (const product_entry *)draft->products->data;
    draft->entry.product_count = draft->products->len;
    if (sink->cve)
        sink->cve(sink->context, &draft->entry);
}
