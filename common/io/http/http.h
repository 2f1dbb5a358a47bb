/* HTTP on libcurl: one place for its settings, and fetching with retries. */
#ifndef IO_HTTP_H
#define IO_HTTP_H

#include <curl/curl.h>

#include "common/io/report/progress.h"
#include "common/sdk/member/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
typedef struct curl_slist http_headers;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(http_headers, curl_slist_free_all)

/* A handle that speaks only HTTP and HTTPS, follows no redirection, gives up on a connection that
 * is not made in 15 s, and never sends loopback traffic to a proxy. */
MUST_CHECK CURL *http_handle_new(const char *url, ferrule_error *error);

/* Whether the request that `handle` just made may fare better later. */
bool http_is_transient(CURL *handle, CURLcode code);

/* What went wrong with it, in words. Free them with g_free. */
char *http_describe(CURL *handle, CURLcode code);

/* The pause after the attempt, counted from 0, that `handle` just made: what Retry-After asks for,
 * or else `first_ms` doubled each time, with jitter. At most two minutes. */
int64_t http_pause_ms(CURL *handle, unsigned attempt, int64_t first_ms);

enum { HTTP_NOT_MODIFIED = 304 };

typedef struct {
    const char *url;
    const char *token; /* a bearer token, which does not follow a redirection to another host */
    /* "Name: value", ended by NULL. They may be secret, so redirections are then refused. */
    const char *const *headers;
    uint64_t max_bytes;
    int64_t first_pause_ms; /* 0 for a second */
    bool retry_forbidden;   /* for a server that answers 403 when it means 429 */
    progress *bar;          /* or NULL */
    const char *activity;
    /* In and out: Last-Modified in seconds since 1970, or 0. If the server has nothing newer, the
     * body is empty and the status HTTP_NOT_MODIFIED. */
    int64_t modified;
    long status; /* out: of the last answer, or 0 */
} http_request;

/* The body of a successful GET, after five attempts at most. */
MUST_CHECK GByteArray *http_get(http_request *request, ferrule_error *error);

/* The same into a file, which appears only once it is whole. With a `sha256`, in hex, the content
 * is checked, and an interrupted download continues from PATH.part. */
MUST_CHECK bool http_download(http_request *request, const char *path, const char *sha256,
                              ferrule_error *error);

#endif
