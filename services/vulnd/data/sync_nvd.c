/* The work is a series of passes, each paged: the first over everything, and the others over a
 * window of modification times. The notes are saved after each page:
 *
 *   reached         every change before this time is in the store or in a page; 0 at first
 *   pages           how many are waiting to be imported
 *   end             of the pass under way, or 0
 *   index, total    its next record, and how many it had at the last page
 *   stamp           the server's time at its first page: our own clock may be ahead
 *   entries, as_of  the store after the last import, to notice that it was replaced */
#include "services/vulnd/data/sync_nvd.h"

#include <unistd.h>
#include <zlib.h>

#include "common/io/http/http.h"
#include "common/runtime/times.h"
#include "services/vulnd/data/feed.h"
#include "services/vulnd/data/json_fields.h"

enum { PAGE_RECORDS = 2000, LARGEST_PAGE = 256 << 20, PAGE_ATTEMPTS = 3, MOST_PAGES = 10000 };

#define HOUR_MS INT64_C(3600000)
#define OVERLAP_MS HOUR_MS /* for changes that show a little after their time */
#define WINDOW_MS (120 * 24 * HOUR_MS)

typedef struct {
    staging *area;
    const nvd_server *server;
    json_t *notes;
    bool has_asked;
} harvest;

typedef struct {
    GByteArray *text;
    int64_t records, total, stamp_ms;
} page;

static char *page_path(const staging *area, int64_t number)
{
    return g_strdup_printf("%s/nvd-%05" G_GINT64_FORMAT ".json.gz", area->folder, number);
}

static char *page_url(const harvest *job)
{
    int64_t reached = note_get(job->notes, "reached");
    GString *url = g_string_new(job->server->url);
    g_string_append_printf(url, "%cresultsPerPage=%d&startIndex=%" G_GINT64_FORMAT,
                           strchr(url->str, '?') ? '&' : '?', PAGE_RECORDS,
                           note_get(job->notes, "index"));
    if (reached)
        g_string_append_printf(url,
                               "&lastModStartDate=%.23s%%2B00:00&lastModEndDate=%.23s%%2B00:00",
                               times_format(reached - OVERLAP_MS).text,
                               times_format(note_get(job->notes, "end")).text);
    return g_string_free(url, FALSE);
}

/* Under load NVD sends pages that are cut short, or empty, with HTTP 200. Only a window can truly
 * hold nothing. */
static bool read_page(page *sheet, const json_t *notes)
{
    int64_t index = note_get(notes, "index");
    g_autoptr(json_t) body =
        json_loadb((const char *)sheet->text->data, sheet->text->len, JSON_ALLOW_NUL, NULL);
    const json_t *records = json_object_get(body, "vulnerabilities");
    sheet->records = (int64_t)json_array_size(records);
    sheet->total = note_get(body, "totalResults");
    if (!times_parse("timestamp", json_text(body, "timestamp"), &sheet->stamp_ms, NULL))
        sheet->stamp_ms = clock_wall_ms();
    return json_is_array(records) && json_is_integer(json_object_get(body, "totalResults")) &&
           note_get(body, "startIndex") == index &&
           (sheet->records > 0 || (index >= sheet->total && note_get(notes, "reached")));
}

static bool fetch_page(harvest *job, page *sheet, ferrule_error *error)
{
    g_autofree char *url = page_url(job);
    g_autofree char *header =
        job->server->key ? g_strconcat("apiKey: ", job->server->key, NULL) : NULL;
    /* The retries must outlast the 30 seconds over which NVD counts requests, with a key too. */
    int64_t first_pause_ms = job->server->pause_ms * (job->server->key ? 4 : 1);
    http_request request = {.url = url,
                            .headers = (const char *[]){header, NULL},
                            .max_bytes = LARGEST_PAGE,
                            .first_pause_ms = MAX(first_pause_ms, 1),
                            .retry_forbidden = true};
    for (int attempt = 0; attempt < PAGE_ATTEMPTS; attempt++) {
        g_usleep(job->has_asked ? (gulong)job->server->pause_ms * 1000 : 0);
        job->has_asked = true;
        sheet->text = http_get(&request, error);
        if (!sheet->text && header && request.status == 404)
            return error_set(error, FERRULE_UNREACHABLE,
                             "NVD answered HTTP 404, as it does to a wrong API key; check the key");
        if (!sheet->text || read_page(sheet, job->notes))
            return sheet->text != NULL;
        g_clear_pointer(&sheet->text, g_byte_array_unref);
    }
    return error_set(error, FERRULE_UNREACHABLE, "%.200s is not a whole page of NVD's API", url);
}

/* All of NVD is gigabytes as it comes, and a tenth of that compressed. */
static bool keep_page(const char *path, const GByteArray *text, ferrule_error *error)
{
    enum { GZIP_WINDOW = 16 + MAX_WBITS };
    z_stream stream = {.next_in = text->data, .avail_in = text->len};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_set(error, FERRULE_SYSTEM, "zlib could not start");
    stream.avail_out = (uInt)deflateBound(&stream, text->len);
    g_autofree uint8_t *packed = stream.next_out = g_malloc(stream.avail_out);
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return file_write(path, (bytes){packed, stream.total_out}, error);
}

/* A record that changes again leaves the window, and those behind it move up. So when the total
 * falls, as many records may have slipped past, and the pass steps back. It always asks once
 * more, since a total of 0 may be a passing fault. */
static void advance(json_t *notes, const page *sheet)
{
    int64_t index = note_get(notes, "index"), lost = note_get(notes, "total") - sheet->total;
    if (!note_get(notes, "stamp"))
        note_set(notes, "stamp", sheet->stamp_ms);
    bool steps_back = lost > 0 && index > 0;
    note_set(notes, "index", steps_back ? MAX(index - lost, 0) : index + sheet->records);
    note_set(notes, "total", MAX(sheet->total, steps_back));
    note_set(notes, "pages", note_get(notes, "pages") + (sheet->records > 0));
}

static bool run_pass(harvest *job, ferrule_error *error)
{
    json_t *notes = job->notes;
    while (!note_get(notes, "stamp") || note_get(notes, "index") < note_get(notes, "total")) {
        page sheet = {0};
        if (note_get(notes, "pages") >= MOST_PAGES)
            return error_set(error, FERRULE_INVALID,
                             "%.200s has sent %d pages and no end; check the URL", job->server->url,
                             MOST_PAGES);
        if (!fetch_page(job, &sheet, error))
            return false;
        g_autoptr(GByteArray) text = sheet.text;
        g_autofree char *path = page_path(job->area, note_get(notes, "pages"));
        advance(notes, &sheet);
        if ((sheet.records > 0 && !keep_page(path, text, error)) || !staging_save(job->area, error))
            return false;
        if (sheet.total > 0)
            progress_show(job->area->bar, (double)note_get(notes, "index") / (double)sheet.total,
                          note_get(notes, "reached") ? "fetching NVD's changes" : "fetching NVD");
    }
    note_set(notes, "reached", MIN(note_get(notes, "end"), note_get(notes, "stamp")));
    for (const char *const *key = (const char *[]){"end", "index", "total", "stamp", NULL}; *key;
         key++)
        json_object_del(notes, *key);
    return staging_save(job->area, error);
}

static void remove_pages(const staging *area)
{
    for (int64_t number = 0; number < MOST_PAGES; number++) {
        g_autofree char *path = page_path(area, number);
        if (unlink(path) != 0)
            break;
    }
}

/* Whether the store and the pages still hold what the notes say. */
static bool notes_hold(const staging *area, const json_t *notes, const json_t *held)
{
    for (int64_t number = 0; number < note_get(notes, "pages"); number++) {
        g_autofree char *path = page_path(area, number);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return false;
    }
    return note_get(held, "entries") >= note_get(notes, "entries") &&
           strcmp(json_text(held, "as_of"), json_text(notes, "as_of")) >= 0;
}

bool sync_nvd(staging *area, const nvd_server *server, const json_t *held, ferrule_error *error)
{
    if (!notes_hold(area, staging_notes(area, FEED_NVD, server->url), held))
        json_object_del(area->record, FEED_NVD);
    harvest job = {area, server, staging_notes(area, FEED_NVD, server->url), false};
    int64_t now_ms = clock_wall_ms();
    if (note_get(job.notes, "end") && !run_pass(&job, error)) /* one that was interrupted */
        return false;
    for (int64_t end_ms = 0; end_ms < now_ms && note_get(job.notes, "reached") >= end_ms;) {
        int64_t reached = note_get(job.notes, "reached");
        if (reached > now_ms + OVERLAP_MS)
            return error_set(
                error, FERRULE_INVALID,
                "the last sync was at %s, which is yet to come; set this machine's clock",
                times_format_short(reached).text);
        end_ms = reached ? MIN(now_ms, reached - OVERLAP_MS + WINDOW_MS) : now_ms;
        note_set(job.notes, "end", end_ms);
        if (!run_pass(&job, error))
            return false;
    }
    for (int64_t number = 0; number < note_get(job.notes, "pages"); number++)
        g_ptr_array_add(area->files, page_path(area, number));
    return true;
}

bool sync_nvd_settle(staging *area, const nvd_server *server, const json_t *held,
                     ferrule_error *error)
{
    json_t *notes = staging_notes(area, FEED_NVD, server->url);
    note_set(notes, "pages", 0);
    note_set(notes, "entries", note_get(held, "entries"));
    json_object_set_new(notes, "as_of", json_string(json_text(held, "as_of")));
    if (!staging_save(area, error))
        return false;
    remove_pages(area);
    return true;
}
