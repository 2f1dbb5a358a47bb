/* A baseline is a bag of fingerprints, which hold no path. Each entry excuses one finding: one in
 * a file of the same name if there is one, else any other. So a renamed file shows nothing new, and
 * a flaw that is copied does. */
#include "services/vulnd/code/scan/output.h"
#include "services/vulnd/code/scan/sift.h"

/* `path` is NULL for the count over all files. */
static guint change_count(GHashTable *counts, const char *fingerprint, const char *path, int by)
{
    g_autofree char *base = g_path_get_basename(path ? path : "/");
    char *key = g_strdup_printf("%.*s %s", (int)strcspn(fingerprint, ":"), fingerprint, base);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));
    g_hash_table_replace(counts, key, GUINT_TO_POINTER(count || by > 0 ? count + (guint)by : 0));
    return count;
}

static bool read_entries(json_t *report, GHashTable *counts)
{
    json_t *entries;
    const char *format = "";
    bool is_sarif = json_unpack(report, "{s:[{s:o}]}", "runs", "results", &entries) == 0;
    if (!is_sarif &&
        (json_unpack(report, "{s:s, s:o}", "format", &format, "findings", &entries) != 0 ||
         !g_str_equal(format, CODE_REPORT_FORMAT)))
        return false;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *fingerprint, *path;
        json_t *entry = json_array_get(entries, i);
        if (is_sarif ? json_unpack(entry, "{s:{s:s}, s:[{s:{s:{s:s}}}]}", "partialFingerprints",
                                   "primaryLocationLineHash", &fingerprint, "locations",
                                   "physicalLocation", "artifactLocation", "uri", &path)
                     : json_unpack(entry, "{s:s, s:s}", "fingerprint", &fingerprint, "path", &path))
            return false;
        g_autofree char *unescaped = is_sarif ? g_uri_unescape_string(path, NULL) : NULL;
        change_count(counts, fingerprint, unescaped ? unescaped : path, 1);
        change_count(counts, fingerprint, NULL, 1);
    }
    return json_is_array(entries);
}

GHashTable *code_baseline_parse(const char *text, const char *origin, ferrule_error *error)
{
    json_error_t flaw;
    g_autoptr(json_t) report = json_loads(text, 0, &flaw);
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (read_entries(report, counts))
        return g_steal_pointer(&counts);
    error_format(error, FERRULE_INVALID,
                 "%s is not a scan's JSON or SARIF report: %s; make one with --write-baseline",
                 origin, report ? "a field is missing" : flaw.text);
    return NULL;
}

void code_baseline_apply(GHashTable *baseline, code_results *results)
{
    for (int anywhere = 0; anywhere < 2; anywhere++) {
        for (guint i = 0; i < results->findings->len; i++) {
            code_finding *finding = results->findings->pdata[i];
            if (!finding->in_baseline &&
                (anywhere || change_count(baseline, finding->fingerprint, finding->path, -1)))
                finding->in_baseline = change_count(baseline, finding->fingerprint, NULL, -1);
        }
    }
}
