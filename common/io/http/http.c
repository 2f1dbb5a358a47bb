#include "common/io/http/http.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/sdk/member/file.h"

enum { CONNECT_SECONDS = 15, ATTEMPTS = 5, LONGEST_PAUSE_MS = 120 * 1000 };
enum { STALL_SECONDS = 120, STALL_BYTES_A_SECOND = 100 };

/* A body on its way to memory or, if `body` is NULL, to a file. */
typedef struct {
    http_request *request;
    GByteArray *body;
    file_descriptor file;
    bool resumes;
    uint64_t size, resumed_at;
    ferrule_error trouble;
} transfer;

CURL *http_handle_new(const char *url, ferrule_error *error)
{
    g_autoptr(CURL) handle = curl_easy_init();
    const char *spared = g_getenv("no_proxy") ? g_getenv("no_proxy") : g_getenv("NO_PROXY");
    g_autofree char *direct =
        g_strcmp0(spared, "*") ? g_strconcat("localhost,127.0.0.0/8,::1,", spared, NULL) : NULL;
    if (handle && !curl_easy_setopt(handle, CURLOPT_URL, url) &&
        !curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https") &&
        !curl_easy_setopt(handle, CURLOPT_USERAGENT, "ferrule/" FERRULE_VERSION) &&
        !curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS) &&
        !curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L) &&
        !curl_easy_setopt(handle, CURLOPT_NOPROXY, direct))
        return g_steal_pointer(&handle);
    error_format(error, FERRULE_SYSTEM, "libcurl could not start");
    return NULL;
}

/* The status with which a proxy refused a tunnel, or 0. libcurl calls that a failure to receive. */
static long proxy_refusal(CURL *handle)
{
    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_HTTP_CONNECTCODE, &status);
    return status >= 300 ? status : 0;
}

static long refusal(CURL *handle, CURLcode code)
{
    long status = proxy_refusal(handle);
    if (!status && code == CURLE_HTTP_RETURNED_ERROR)
        curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

char *http_describe(CURL *handle, CURLcode code)
{
    long status = refusal(handle, code);
    return status
               ? g_strdup_printf("%s answered HTTP %ld",
                                 proxy_refusal(handle) ? "the proxy in https_proxy" : "it", status)
               : g_strdup(curl_easy_strerror(code));
}

bool http_is_transient(CURL *handle, CURLcode code)
{
    long status = refusal(handle, code);
    if (status)
        return status == 408 || status == 429 || (status >= 500 && status != 501);
    switch (code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return true;
    default:
        return false;
    }
}

int64_t http_pause_ms(CURL *handle, unsigned attempt, int64_t first_ms)
{
    curl_off_t asked_seconds = 0;
    curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &asked_seconds);
    double pause_ms = asked_seconds > 0
                          ? (double)asked_seconds * 1000
                          : (double)(first_ms << MIN(attempt, 16)) * g_random_double_range(1, 1.25);
    return (int64_t)MIN(pause_ms, LONGEST_PAUSE_MS);
}

static bool refuse_size(transfer *job)
{
    return error_set(&job->trouble, FERRULE_INVALID,
                     "it is over the limit of %" G_GUINT64_FORMAT " bytes",
                     job->request->max_bytes);
}

static size_t receive(char *data, size_t one G_GNUC_UNUSED, size_t size, void *context)
{
    transfer *job = context;
    if (size > job->request->max_bytes - job->size)
        return refuse_size(job);
    if (job->body)
        g_byte_array_append(job->body, (uint8_t *)data, (guint)size);
    else if (write(job->file, data, size) != (ssize_t)size)
        return file_fail(&job->trouble, "write", "its file");
    job->size += size;
    return size;
}

static int show(void *context, curl_off_t total, curl_off_t done, curl_off_t total_up G_GNUC_UNUSED,
                curl_off_t done_up G_GNUC_UNUSED)
{
    const transfer *job = context;
    double before = (double)job->resumed_at;
    if (total > 0)
        progress_show(job->request->bar, (before + (double)done) / (before + (double)total),
                      job->request->activity);
    return 0;
}

static CURLcode attempt_once(CURL *handle, transfer *job)
{
    job->size = job->resumed_at = job->resumes ? job->size : 0;
    if (job->body)
        g_byte_array_set_size(job->body, 0);
    else if (ftruncate(job->file, (off_t)job->size) != 0)
        return CURLE_WRITE_ERROR;
    curl_easy_setopt(handle, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)job->size);
    CURLcode code = curl_easy_perform(handle);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &job->request->status);
    if (code == CURLE_FILESIZE_EXCEEDED)
        refuse_size(job);
    if (code != CURLE_OK || (job->request->modified && job->request->status == HTTP_NOT_MODIFIED))
        return code;
    if (job->request->status >= 300)
        return CURLE_HTTP_RETURNED_ERROR;
    curl_off_t modified = 0;
    curl_easy_getinfo(handle, CURLINFO_FILETIME_T, &modified);
    job->request->modified = MAX(modified, 0);
    return CURLE_OK;
}

static void configure(CURL *handle, transfer *job, const http_headers *headers)
{
    const http_request *request = job->request;
    bool secure = g_ascii_strncasecmp(request->url, "https:", 6) == 0;
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, (long)!headers);
    curl_easy_setopt(handle, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
    curl_easy_setopt(handle, CURLOPT_HTTPAUTH, request->token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
    curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, request->token);
    curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, job->resumes ? NULL : "");
    curl_easy_setopt(handle, CURLOPT_FILETIME, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEVALUE_LARGE, (curl_off_t)request->modified);
    curl_easy_setopt(handle, CURLOPT_TIMECONDITION,
                     (long)(request->modified ? CURL_TIMECOND_IFMODSINCE : CURL_TIMECOND_NONE));
    curl_easy_setopt(handle, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(handle, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)request->max_bytes);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, (long)STALL_BYTES_A_SECOND);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, job);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, show);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, job);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
}

/* A mirror's URL may hold a password. */
static char *without_login(const char *url)
{
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED, NULL);
    return parts ? g_uri_to_string_partial(parts, G_URI_HIDE_USERINFO)
                 : g_strdup("a malformed URL");
}

static bool explain(const transfer *job, CURL *handle, CURLcode code, ferrule_error *error)
{
    g_autofree char *url = without_login(job->request->url), *cause = http_describe(handle, code);
    return error_set(error, job->trouble.status ? job->trouble.status : FERRULE_UNREACHABLE,
                     "cannot fetch %.200s: %s", url,
                     job->trouble.status ? job->trouble.message : cause);
}

static bool fetch(transfer *job, ferrule_error *error)
{
    const http_request *request = job->request;
    g_autoptr(http_headers) headers = NULL;
    for (const char *const *line = request->headers; line && *line; line++)
        headers = curl_slist_append(headers, *line);
    g_autoptr(CURL) handle = http_handle_new(request->url, error);
    if (!handle)
        return false;
    configure(handle, job, headers);
    for (unsigned attempt = 0;; attempt++) {
        CURLcode code = attempt_once(handle, job);
        if (code == CURLE_OK)
            return true;
        bool cannot_resume =
            job->resumed_at && (code == CURLE_RANGE_ERROR || request->status == 416);
        job->resumes &= !cannot_resume;
        if (attempt + 1 == ATTEMPTS || !(cannot_resume || http_is_transient(handle, code) ||
                                         (request->retry_forbidden && request->status == 403)))
            return explain(job, handle, code, error);
        int64_t first_ms = request->first_pause_ms ? request->first_pause_ms : 1000;
        g_usleep(cannot_resume ? 0 : (gulong)http_pause_ms(handle, attempt, first_ms) * 1000);
    }
}

GByteArray *http_get(http_request *request, ferrule_error *error)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    return fetch(&(transfer){request, .body = body}, error) ? g_steal_pointer(&body) : NULL;
}

static bool check_content(const char *url, const char *path, const char *sha256,
                          ferrule_error *error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    g_autoptr(GBytes) content = file ? g_mapped_file_get_bytes(file) : NULL;
    if (!content)
        return file_fail(error, "read", path);
    g_autofree char *found = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, content);
    if (g_ascii_strcasecmp(found, sha256) == 0)
        return true;
    unlink(path);
    g_autofree char *shown = without_login(url);
    return error_set(error, FERRULE_INVALID, "%.200s has the SHA-256 %s, not %s; it was discarded",
                     shown, found, sha256);
}

bool http_download(http_request *request, const char *path, const char *sha256,
                   ferrule_error *error)
{
    g_autofree char *part = g_strconcat(path, ".part", NULL);
    g_auto(file_descriptor) lock = file_lock_parent(path, error);
    if (lock < 0)
        return false;
    g_auto(file_descriptor) file = open(part, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    off_t held = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    if (held < 0)
        return file_fail(error, "write", part);
    transfer job = {request, .file = file, .resumes = sha256 != NULL,
                    .size = MIN((uint64_t)held, request->max_bytes)};
    if (!fetch(&job, error)) {
        if (!job.resumes || !job.size)
            unlink(part);
        return false;
    }
    return (!sha256 || check_content(request->url, part, sha256, error)) &&
           ((fsync(file) == 0 && rename(part, path) == 0) || file_fail(error, "write", path));
}
