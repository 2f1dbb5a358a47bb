/* What is likely to be wrong with a device beyond its known CVEs: the weaknesses that its model and
 * its vendor have had, those that its description suggests, and the attacks that follow. */
#include "services/vulnd/assess/assessor_private.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/data/list.h"

enum { PROFILE_ROWS = 8, FROM_MODEL = 4, FROM_VENDOR = 3 };

typedef struct {
    unsigned cwe, cves;
} weakness_count;

typedef struct {
    GArray *counts; /* of weakness_count */
    unsigned cves, labelled;
} profile;

static void profile_add(void *context, const char *cwes, unsigned cves)
{
    profile *tally = context;
    tally->cves += cves;
    tally->labelled += *cwes ? cves : 0;
    for (unsigned cwe; list_next_number(&cwes, &cwe);) {
        guint place = 0;
        while (place < tally->counts->len &&
               g_array_index(tally->counts, weakness_count, place).cwe != cwe)
            place++;
        if (place == tally->counts->len)
            g_array_append_vals(tally->counts, &(weakness_count){cwe, 0}, 1);
        g_array_index(tally->counts, weakness_count, place).cves += cves;
    }
}

static int by_cves(const void *left, const void *right)
{
    const weakness_count *first = left, *second = right;
    return first->cves != second->cves ? (first->cves < second->cves ? 1 : -1)
                                       : (first->cwe > second->cwe) - (first->cwe < second->cwe);
}

static json_t *name_weakness(const assessor *expert, unsigned cwe)
{
    return json_pack("{so so}", "id", json_sprintf("CWE-%u", cwe), "name",
                     threats_weakness_name(expert->known, cwe));
}

static json_t *profile_finish(const assessor *expert, profile *tally)
{
    json_t *rows = json_array();
    g_array_sort(tally->counts, by_cves);
    for (guint place = 0; place < MIN(tally->counts->len, PROFILE_ROWS); place++) {
        const weakness_count *count = &g_array_index(tally->counts, weakness_count, place);
        json_t *row = name_weakness(expert, count->cwe);
        json_object_set_new(row, "cves", json_integer(count->cves));
        json_array_append_new(rows, row);
    }
    g_array_unref(tally->counts);
    return json_pack("{si si so}", "cves", (int)tally->cves, "labelled", (int)tally->labelled,
                     "weaknesses", rows);
}

/* Fixed CVEs count too: they show the kind of mistake that is made in this product. */
static json_t *model_profile(assessor *expert, const GPtrArray *matches)
{
    profile tally = {.counts = g_array_new(FALSE, FALSE, sizeof(weakness_count))};
    g_autoptr(GString) cwes = g_string_new(NULL);
    for (guint index = 0; index < matches->len; index++) {
        const match *item = matches->pdata[index];
        const json_t *label, *cve = findings_cve(expert, item->cve);
        g_string_truncate(cwes, 0);
        JSON_EACH (label, cve, "cwes")
            list_append(cwes, ";", json_string_value(label));
        if (item->kind <= MATCH_TEXT)
            profile_add(&tally, cwes->str, 1);
    }
    return profile_finish(expert, &tally);
}

static json_t *vendor_profile(assessor *expert, const char *vendor_key)
{
    if (!json_object_get(expert->vendors, vendor_key)) {
        profile tally = {.counts = g_array_new(FALSE, FALSE, sizeof(weakness_count))};
        store_profile(expert->data, vendor_key, profile_add, &tally);
        json_object_set_new(expert->vendors, vendor_key, profile_finish(expert, &tally));
    }
    return json_incref(json_object_get(expert->vendors, vendor_key));
}

json_t *outlook_predict(assessor *expert, const char *text)
{
    prediction made;
    g_autoptr(GString) out = g_string_new(NULL);
    weakness_model_predict(expert->model, &text, 1, WEAKNESS_CONFIDENCE, &made);
    prediction_append_json(expert->model, &made, WEAKNESS_CONFIDENCE, out);
    return json_loads(out->str, 0, NULL);
}

static void add_threat(const assessor *expert, json_t *list, const json_t *kind, const char *basis)
{
    const char *id = json_text(kind, "id");
    size_t index;
    const json_t *other;
    json_array_foreach (list, index, other)
        if (json_text_is(other, "id", id))
            return;
    unsigned cwe;
    if (!g_str_has_prefix(id, "CWE-") || !list_next_number(&id, &cwe))
        return;
    json_t *threat = name_weakness(expert, cwe), *classes = json_array();
    attack_set members = threats_classes(expert->known, cwe);
    for (attack_class member = 0; member < ATTACK_CLASSES; member++)
        if (attack_set_has(members, member))
            json_array_append_new(classes, json_pack("{ss ss}", "name", attack_class_name(member),
                                                     "stage", attack_class_stage(member)));
    json_object_update_new(threat, json_pack("{ss so so so}", "basis", basis, "attack_patterns",
                                             threats_patterns(expert->known, cwe), "attack_classes",
                                             classes, "mitigations",
                                             threats_mitigations(expert->known, cwe)));
    json_array_append_new(list, threat);
}

static void add_threats(const assessor *expert, json_t *list, const json_t *history, size_t most,
                        const char *basis)
{
    const json_t *kind;
    JSON_EACH (kind, history, "weaknesses")
        if (kind_index < most)
            add_threat(expert, list, kind, basis);
}

void outlook_add(assessor *expert, const designation *found, const GPtrArray *matches,
                 const char *text, json_t *entry)
{
    json_t *model = model_profile(expert, matches),
           *vendor = vendor_profile(expert, found->vendor_key);
    g_autofree char *all_text = g_strjoin(" ", found->vendor_key, found->words, text, NULL);
    json_t *predicted = expert->model ? outlook_predict(expert, all_text) : json_null();
    json_t *list = json_array();
    add_threats(expert, list, model, FROM_MODEL, "model");
    if (json_text_is(predicted, "verdict", "class") ||
        (*text && json_text_is(predicted, "verdict", "parent")))
        add_threat(expert, list, json_array_get(json_object_get(predicted, "cwes"), 0),
                   "prediction");
    if (json_array_size(list) < FROM_VENDOR)
        add_threats(expert, list, vendor, FROM_VENDOR, "vendor");
    json_object_update_new(entry, json_pack("{s{so so} so so}", "profile", "model", model, "vendor",
                                            vendor, "predicted", predicted, "threats", list));
}
