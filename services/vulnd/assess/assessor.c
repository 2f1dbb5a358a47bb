#include "services/vulnd/assess/assessor_private.h"
#include "services/vulnd/data/json_fields.h"

enum { STALE_DAYS = 30 };

#define GET_DATA "run: ferrule data sync (or: ferrule data import FILE...)"

static bool has_cves(store *data)
{
    static const char *const sources[] = {FEED_NVD,          FEED_NVD_TABLE,  FEED_CNA,
                                          FEED_VULNRICHMENT, FEED_ADVISORIES, FEED_KEV};
    for (size_t index = 0; index < G_N_ELEMENTS(sources); index++)
        if (store_has(data, sources[index]))
            return true;
    return false;
}

assessor *assessor_open(const char *folder, const char *model_path, ferrule_error *error)
{
    g_autoptr(assessor) expert = g_new0(assessor, 1);
    g_autofree char *usual_model = g_build_filename(folder, WEAKNESS_MODEL_FILE, NULL);
    if (!model_path && g_file_test(usual_model, G_FILE_TEST_EXISTS))
        model_path = usual_model;
    if (!(expert->data = store_open(folder, error)) ||
        (model_path && !(expert->model = weakness_model_load(model_path, error))))
        return NULL;
    if (!has_cves(expert->data)) {
        if (store_check(expert->data, error))
            error_format(error, FERRULE_INVALID, "%s holds no CVEs; " GET_DATA, folder);
        return NULL;
    }
    expert->known = threats_load(expert->data);
    expert->knows_exploited = store_has(expert->data, FEED_KEV);
    expert->cves = json_object();
    expert->vendors = json_object();
    return g_steal_pointer(&expert);
}

void assessor_close(assessor *expert)
{
    if (!expert)
        return;
    json_decref(expert->vendors);
    json_decref(expert->cves);
    threats_free(expert->known);
    weakness_model_free(expert->model);
    store_close(expert->data);
    g_free(expert);
}

/* What the report could not know, and the command that mends it. */
static json_t *find_gaps(assessor *expert, const json_t *sources)
{
    static const struct {
        const char *source, *gap;
    } needs[] = {
        {FEED_NVD,
         "Without NVD's own records there are no version ranges, so fixed CVEs are listed too"},
        {FEED_KEV, "Without CISA's list it is not known which CVEs are exploited"},
        {FEED_CWE,
         "Without the CWE catalogue weaknesses have no names, mitigations or attack classes"},
        {FEED_CAPEC, "Without the CAPEC catalogue there are no attack patterns"},
    };
    json_t *gaps = json_array();
    for (size_t index = 0; index < G_N_ELEMENTS(needs); index++)
        if (!store_has(expert->data, needs[index].source))
            json_array_append_new(gaps, json_sprintf("%s; " GET_DATA, needs[index].gap));
    size_t index;
    const json_t *source;
    json_array_foreach (sources, index, source)
        if ((json_text_is(source, "source", FEED_NVD) ||
             json_text_is(source, "source", FEED_KEV)) &&
            json_whole(source, "age_days") > STALE_DAYS)
            json_array_append_new(gaps, json_sprintf("The %s data is %d days old; " GET_DATA,
                                                     json_text(source, "source"),
                                                     json_whole(source, "age_days")));
    if (!expert->model)
        json_array_append_new(
            gaps,
            json_string(
                "Without a weakness model nothing is predicted; run: ferrule weakness train"));
    return gaps;
}

static json_t *assess(assessor *expert, const device *item)
{
    g_auto(designation) found = designation_find(expert->data, item);
    g_autoptr(GPtrArray) matches = match_device(expert->data, &found);
    json_t *entry = json_pack("{s[] si ss ss ss ss}", "names", "count", 0, "vendor", found.vendor,
                              "model", found.model, "firmware", found.firmware, "text", item->text);
    findings_add(expert, &found, matches, entry);
    outlook_add(expert, &found, matches, item->text, entry);
    return entry;
}

static void count_in(json_t *entry, const device *item)
{
    json_integer_set(json_object_get(entry, "count"), json_whole(entry, "count") + 1);
    if (*item->name)
        json_array_append_new(json_object_get(entry, "names"), json_string(item->name));
}

json_t *assessor_run(assessor *expert, const device_list *devices, ferrule_error *error)
{
    g_autoptr(json_t) entries = json_array();
    g_autoptr(GHashTable) assessed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int with_cves = 0;
    for (guint index = 0; index < devices->items->len; index++) {
        const device *item = &g_array_index(devices->items, device, index);
        g_autofree char *key = g_strjoin("\x1f", item->vendor, item->model, item->firmware,
                                         item->text, item->vendor_is_hint ? "hint" : "", NULL);
        json_t *entry = g_hash_table_lookup(assessed, key);
        if (!entry) {
            json_array_append_new(entries, entry = assess(expert, item));
            g_hash_table_insert(assessed, g_steal_pointer(&key), entry);
        }
        count_in(entry, item);
        with_cves += json_array_size(json_object_get(entry, "cves")) > 0;
    }
    g_autoptr(json_t) sources = store_sources(expert->data);
    g_autoptr(json_t) gaps = find_gaps(expert, sources);
    if (!store_check(expert->data, error))
        return NULL;
    return json_pack("{ss si si sO sO sO}", "format", ASSESSMENT_FORMAT, "assessed",
                     (int)devices->items->len, "with_cves", with_cves, "data", sources, "gaps",
                     gaps, "devices", entries);
}
