#include "services/vulnd/data/sync.h"

#include "services/vulnd/data/import.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/data/sources.h"
#include "services/vulnd/data/sync_list.h"
#include "services/vulnd/data/sync_nvd.h"

enum { CWE, CAPEC, KEV, NVD, SOURCE_COUNT };

static const char *const source_names[] = {FEED_CWE, FEED_CAPEC, FEED_KEV, FEED_NVD, NULL};
static const char *const official_urls[] = {
    "https://cwe.mitre.org/data/xml/cwec_latest.xml.zip",
    "https://capec.mitre.org/data/xml/capec_latest.xml",
    "https://www.cisa.gov/sites/default/files/csv/known_exploited_vulnerabilities.csv",
    "https://services.nvd.nist.gov/rest/json/cves/2.0",
};

typedef struct {
    char *urls[SOURCE_COUNT];
    char *only, *key_file;
    gint pause_ms;
    gboolean full;
} sync_options;

static const char *url_of(const sync_options *options, size_t source)
{
    return options->urls[source] ? options->urls[source] : official_urls[source];
}

static GStrv choose_sources(const sync_options *options, ferrule_error *error)
{
    g_auto(GStrv) chosen = options->only && *options->only ? g_strsplit(options->only, ",", -1)
                                                           : g_strdupv((char **)source_names);
    for (char **name = chosen; *name; name++) {
        if (!g_strv_contains(source_names, g_strstrip(*name))) {
            error_format(error, FERRULE_INVALID,
                         "there is no source \"%s\"; give --only any of cwe,capec,kev,nvd", *name);
            return NULL;
        }
    }
    return g_steal_pointer(&chosen);
}

/* URLs are shown in messages and kept on disk, so they may hold no password. */
static bool check_urls(const sync_options *options, ferrule_error *error)
{
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (!g_regex_match_simple("^https?://[^/@]+(/|$)", url_of(options, source), G_REGEX_RAW,
                                  0) ||
            !g_str_is_ascii(url_of(options, source)))
            return error_set(
                error, FERRULE_INVALID,
                "--%s-url takes an http:// or https:// URL, in ASCII and with no password",
                source_names[source]);
    return true;
}

/* The key in the environment is for NVD itself, and does not go to a mirror. */
static bool read_key(const sync_options *options, char **key, ferrule_error *error)
{
    if (options->urls[NVD] && !options->key_file)
        return true;
    if (!command_read_secret(options->key_file, "NVD_API_KEY", key, error))
        return false;
    if (*key && !*g_strstrip(*key))
        g_clear_pointer(key, g_free);
    return true;
}

/* Sets `*row` to NVD's row of store_sources, if there is one. */
static bool find_held(const char *folder, json_t **row, ferrule_error *error)
{
    if (!store_exists(folder))
        return true;
    g_autoptr(store) data = store_open(folder, error);
    g_autoptr(json_t) rows = data ? store_sources(data) : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(json_text(json_array_get(rows, i), "source"), FEED_NVD) == 0)
            *row = json_incref(json_array_get(rows, i));
    return data && store_check(data, error);
}

static bool fetch(staging *area, const sync_options *options, const char *const *chosen,
                  const nvd_server *server, const json_t *held, ferrule_error *error)
{
    for (size_t source = 0; source < SOURCE_COUNT; source++) {
        const char *name = source_names[source];
        ferrule_error problem;
        if (!g_strv_contains(chosen, name) ||
            (source == NVD ? sync_nvd(area, server, held, &problem)
                           : sync_list(area, name, url_of(options, source), &problem)))
            continue;
        return error_set(
            error, problem.status,
            "%.300s. The data is as it was; run this again to go on, or leave %s out with --only",
            problem.message, name);
    }
    return true;
}

static bool update(const char *folder, const sync_options *options, const char *const *chosen,
                   const nvd_server *server, ferrule_error *error)
{
    g_autoptr(json_t) before = NULL, after = NULL;
    g_autoptr(staging) area = staging_open(folder, options->full ? chosen : NULL, error);
    if (!area || !find_held(folder, &before, error) ||
        !fetch(area, options, chosen, server, before, error))
        return false;
    g_ptr_array_add(area->files, NULL);
    const import_request request = {(const char *const *)area->files->pdata, chosen, area->bar};
    return import_files(folder, &request, error) &&
           (!g_strv_contains(chosen, FEED_NVD) ||
            (find_held(folder, &after, error) && sync_nvd_settle(area, server, after, error)));
}

static bool synchronise(command_line *line, void *context, ferrule_error *error)
{
    const sync_options *options = context;
    g_autofree char *folder = store_folder(line->directory), *key = NULL;
    g_auto(GStrv) chosen = choose_sources(options, error);
    if (!chosen || !check_urls(options, error) || !read_key(options, &key, error))
        return false;
    int64_t usual_pause_ms = key ? NVD_KEYED_PAUSE_MS : NVD_PAUSE_MS;
    const nvd_server server = {url_of(options, NVD), key,
                               options->pause_ms >= 0 ? options->pause_ms : usual_pause_ms};
    return update(folder, options, (const char *const *)chosen, &server, error) &&
           sources_print(line, folder, error);
}

int sync_command(int argc, char **argv)
{
    sync_options options = {.pause_ms = -1};
    const GOptionEntry entries[] = {
        {"only", 0, 0, G_OPTION_ARG_STRING, &options.only,
         "Some of cwe,capec,kev,nvd (default: all)", "LIST"},
        {"full", 0, 0, G_OPTION_ARG_NONE, &options.full, "Fetch everything again", NULL},
        {"nvd-key-file", 0, 0, G_OPTION_ARG_FILENAME, &options.key_file,
         "An API key, for ten times the rate (default: $NVD_API_KEY)", "FILE"},
        {"nvd-pause", 0, 0, G_OPTION_ARG_INT, &options.pause_ms,
         "Between requests (default: 6000, or 600 with a key)", "MILLISECONDS"},
        {"cwe-url", 0, 0, G_OPTION_ARG_STRING, &options.urls[CWE], "A mirror of the CWE catalogue",
         "URL"},
        {"capec-url", 0, 0, G_OPTION_ARG_STRING, &options.urls[CAPEC],
         "A mirror of the CAPEC catalogue", "URL"},
        {"kev-url", 0, 0, G_OPTION_ARG_STRING, &options.urls[KEV],
         "A mirror of CISA's exploited list", "URL"},
        {"nvd-url", 0, 0, G_OPTION_ARG_STRING, &options.urls[NVD], "A mirror of NVD's CVE API 2.0",
         "URL"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule data sync", NULL,
        "Fetch what is new in CWE, CAPEC, NVD and CISA's exploited list from their publishers.\n"
        "If it is interrupted, the data stays as it was, and the next run goes on from there.",
        "ferrule data sync --only kev,nvd", entries};
    return command_run(&syntax, argc, argv, synchronise, &options);
}
