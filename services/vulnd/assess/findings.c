/* The known CVEs of a device: exploited ones first, then by score. */
#include "services/vulnd/assess/assessor_private.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/data/list.h"

enum { SUMMARY_CHARACTERS = 500, SUMMARY_HEAD = 150 };

/* A long description is mostly a list of products, and says what is wrong at its end. */
static json_t *summarise(const char *description)
{
    glong size = g_utf8_strlen(description, -1);
    if (size <= SUMMARY_CHARACTERS)
        return json_string(description);
    g_autofree char *head = g_utf8_substring(description, 0, SUMMARY_HEAD);
    return json_sprintf(
        "%s … %s", head,
        g_utf8_offset_to_pointer(description, size - (SUMMARY_CHARACTERS - SUMMARY_HEAD)));
}

/* Each field comes from the most trusted source that has it. */
static void merge_entry(void *context, const cve_entry *entry)
{
    json_t *cve = context, *cwes = json_object_get(cve, "cwes");
    const char *labels = json_array_size(cwes) ? "" : entry->cwes;
    for (unsigned number; list_next_number(&labels, &number);)
        json_array_append_new(cwes, json_sprintf("CWE-%u", number));
    if (!*json_text(cve, "description"))
        json_object_set_new(cve, "description", summarise(entry->description));
    if (!*json_text(cve, "published") && *entry->published)
        json_object_set_new(cve, "published",
                            json_stringn(entry->published, strcspn(entry->published, "T ")));
    if (!json_is_real(json_object_get(cve, "cvss")) && entry->cvss > 0 && entry->cvss <= 10)
        json_object_set_new(cve, "cvss", json_real(entry->cvss));
    if (strcmp(entry->source, FEED_KEV) == 0) {
        json_object_set_new(cve, "exploited", json_true());
        json_object_set_new(cve, "exploitation",
                            json_pack("{ss sb ss}", "listed", entry->modified, "ransomware",
                                      entry->ransomware, "required_action",
                                      entry->required_action));
    }
}

json_t *findings_cve(assessor *expert, const char *id)
{
    json_t *cve = json_object_get(expert->cves, id);
    if (cve)
        return cve;
    cve = json_pack("{ss so sn sn s[] ss}", "id", id, "exploited",
                    expert->knows_exploited ? json_false() : json_null(), "cvss", "published",
                    "cwes", "description", "");
    store_cve(expert->data, id, merge_entry, cve);
    json_object_set_new(expert->cves, id, cve);
    return cve;
}

/* For a CVE that no source has labelled. It is made once, and only for those that are listed. */
static void predict_label(assessor *expert, json_t *cve)
{
    if (!expert->model || json_array_size(json_object_get(cve, "cwes")) ||
        json_object_get(cve, "predicted_cwe"))
        return;
    g_autoptr(json_t) made = outlook_predict(expert, json_text(cve, "description"));
    json_object_set(cve, "predicted_cwe", json_object_get(made, "answer"));
}

static json_t *describe(assessor *expert, const match *item)
{
    static const char *const kinds[] = {
        [MATCH_CPE] = "cpe",   [MATCH_PLATFORM] = "platform", [MATCH_PRODUCT] = "product",
        [MATCH_TEXT] = "text", [MATCH_FAMILY] = "family",     [MATCH_ASIDE] = "aside"};
    static const char *const fits[] = {[FIT_UNSTATED] = "not stated",
                                       [FIT_BELOW] = "earlier",
                                       [FIT_UNDECIDED] = "undecided",
                                       [FIT_INSIDE] = "affected"};
    json_t *known = findings_cve(expert, item->cve);
    predict_label(expert, known);
    json_t *cve = json_copy(known);
    json_object_set_new(cve, "firmware", json_string(fits[item->fit]));
    json_object_set_new(cve, "fixed_in",
                        item->fixed_in ? json_string(item->fixed_in) : json_null());
    json_object_set_new(cve, "evidence",
                        json_pack("{ss ss ss ss}", "match", kinds[item->kind], "source",
                                  item->source, "names", item->evidence, "versions",
                                  item->versions));
    return cve;
}

static int by_urgency(const void *left, const void *right)
{
    const json_t *first = *(json_t *const *)left, *second = *(json_t *const *)right;
    int exploited = json_is_true(json_object_get(second, "exploited")) -
                    json_is_true(json_object_get(first, "exploited"));
    double score = json_number_value(json_object_get(second, "cvss")) -
                   json_number_value(json_object_get(first, "cvss"));
    if (exploited || score != 0)
        return exploited ? exploited : score > 0 ? 1 : -1;
    return strverscmp(json_text(second, "id"), json_text(first, "id"));
}

/* Takes the items. */
static json_t *in_order(GPtrArray *cves)
{
    json_t *list = json_array();
    g_ptr_array_sort(cves, by_urgency);
    for (guint index = 0; index < cves->len; index++)
        json_array_append_new(list, cves->pdata[index]);
    return list;
}

static json_t *actions_for(const designation *found, const json_t *entry)
{
    json_t *actions = json_array();
    const json_t *cve;
    const char *update = NULL;
    size_t fixable = 0, doubtful = 0;
    JSON_EACH (cve, entry, "cves") {
        const json_t *exploitation = json_object_get(cve, "exploitation");
        const char *fixed_in = json_text(cve, "fixed_in");
        if (exploitation)
            json_array_append_new(
                actions, json_sprintf("%s is being exploited. CISA: %s", json_text(cve, "id"),
                                      json_text(exploitation, "required_action")));
        if (*fixed_in && (!update || version_compare(update, fixed_in) == VERSION_EARLIER))
            update = fixed_in;
        fixable += *fixed_in != '\0';
        doubtful += !json_text_is(cve, "firmware", "affected");
    }
    if (update)
        json_array_append_new(
            actions,
            json_sprintf("Update to %s or later, which fixes %zu of these.", update, fixable));
    if (doubtful && found->firmware_is_vague)
        json_array_append_new(
            actions, json_sprintf("\"%s\" is not one version, so it rules nothing out. Give the "
                                  "exact one; in a spreadsheet, format that column as text.",
                                  found->firmware));
    else if (doubtful)
        json_array_append_new(
            actions,
            json_sprintf(*found->firmware
                             ? "Check %zu of these against the vendor's advisories: the data "
                               "does not settle whether this firmware has them."
                             : "Give the firmware's version: it may rule out some of these %zu.",
                         doubtful));
    return actions;
}

void findings_add(assessor *expert, const designation *found, const GPtrArray *matches,
                  json_t *entry)
{
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    g_autoptr(GPtrArray) leads = g_ptr_array_new();
    int ruled_out = 0, exploited = 0;
    for (guint index = 0; index < matches->len; index++) {
        const match *item = matches->pdata[index];
        if (item->fit == FIT_OUTSIDE) {
            ruled_out += item->kind <= MATCH_TEXT;
            continue;
        }
        json_t *cve = describe(expert, item);
        bool is_lead = item->kind > MATCH_TEXT || item->fit == FIT_BELOW;
        exploited += !is_lead && json_is_true(json_object_get(cve, "exploited"));
        g_ptr_array_add(is_lead ? leads : listed, cve);
    }
    const char *status = exploited     ? "exploited"
                         : listed->len ? "known CVEs"
                         : leads->len  ? "leads only"
                                       : "no evidence";
    json_object_update_new(
        entry, json_pack("{ss so si so so sO}", "status", status, "exploited",
                         expert->knows_exploited ? json_integer(exploited) : json_null(),
                         "ruled_out", ruled_out, "cves", in_order(listed), "leads", in_order(leads),
                         "similar_products", found->similar));
    json_object_set_new(entry, "actions", actions_for(found, entry));
}
