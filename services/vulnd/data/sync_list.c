#include "services/vulnd/data/sync_list.h"

#include <unistd.h>

#include "common/io/http/http.h"
#include "services/vulnd/data/feed.h"

enum { LARGEST_LIST = 256 << 20 };

typedef struct {
    const char *source;
    size_t entries;
} census;

static void count(census *tally, const char *source)
{
    tally->entries += strcmp(tally->source, source) == 0;
}

static void count_cve(void *context, const cve_entry *entry)
{
    count(context, entry->source);
}

static void count_cwe(void *context, const cwe_entry *entry G_GNUC_UNUSED)
{
    count(context, FEED_CWE);
}

static void count_capec(void *context, const capec_entry *entry G_GNUC_UNUSED)
{
    count(context, FEED_CAPEC);
}

/* A proxy's login page comes with HTTP 200 too, and must not replace a good copy. */
static bool check_content(const char *path, const char *source, const char *url,
                          ferrule_error *error)
{
    census tally = {source, 0};
    const feed_sink sink = {
        .context = &tally, .cve = count_cve, .cwe = count_cwe, .capec = count_capec};
    return (feed_read(path, &sink, error) && tally.entries > 0) ||
           error_set(error, FERRULE_UNREACHABLE, "%.200s is not the %s list, or is cut short", url,
                     source);
}

static bool keep(const char *path, bytes content, const char *source, const char *url,
                 ferrule_error *error)
{
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    bool kept = file_write(draft, content, error) && check_content(draft, source, url, error) &&
                (rename(draft, path) == 0 || file_fail(error, "write", path));
    unlink(draft);
    return kept;
}

bool sync_list(staging *area, const char *source, const char *url, ferrule_error *error)
{
    json_t *notes = staging_notes(area, source, url);
    char *path = g_build_filename(area->folder, source, NULL);
    g_ptr_array_add(area->files, path);
    http_request request = {
        .url = url,
        .max_bytes = LARGEST_LIST,
        .modified = g_file_test(path, G_FILE_TEST_EXISTS) ? note_get(notes, "modified") : 0};
    g_autoptr(GByteArray) content = http_get(&request, error);
    if (!content)
        return false;
    bool changed = request.status != HTTP_NOT_MODIFIED;
    if (changed && !keep(path, bytes_of_array(content), source, url, error))
        return false;
    fprintf(stderr, "%s: %s\n", source, changed ? "fetched" : "unchanged");
    note_set(notes, "modified", request.modified);
    return staging_save(area, error);
}
