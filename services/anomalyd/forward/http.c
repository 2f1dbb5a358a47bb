#include "services/anomalyd/forward/http.h"

#include "common/io/http/http.h"

struct http_client {
    CURL *curl;
    struct curl_slist *headers;
};

static size_t discard(char *data G_GNUC_UNUSED, size_t size, size_t count,
                      void *context G_GNUC_UNUSED)
{
    return size * count;
}

static bool configure(http_client *client, const char *ca_file, const char *token)
{
    CURL *curl = client->curl;
    const CURLcode results[] = {
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers),
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard),
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)DELIVERY_TIMEOUT_MS),
        ca_file ? curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file) : CURLE_OK,
        ca_file ? curl_easy_setopt(curl, CURLOPT_CAPATH, NULL) : CURLE_OK,
        token ? curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) : CURLE_OK,
        token ? curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token) : CURLE_OK,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
        if (results[i] != CURLE_OK)
            return false;
    return true;
}

http_client *http_client_new(const char *url, const char *ca_file, const char *token,
                             ferrule_error *error)
{
    http_client *client = g_new(http_client, 1);
    *client = (http_client){http_handle_new(url, NULL),
                            curl_slist_append(NULL, "Content-Type: application/json")};
    if (client->curl && client->headers && configure(client, ca_file, token))
        return client;
    error_format(error, FERRULE_SYSTEM, "libcurl could not start");
    http_client_free(client);
    return NULL;
}

void http_client_free(http_client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    g_free(client);
}

static delivery judge(long status, ferrule_error *error)
{
    static const struct {
        long first, last;
        delivery outcome;
        const char *advice;
    } verdicts[] = {
        {200, 299, DELIVERY_ACCEPTED, ""},
        {300, 399, DELIVERY_AWAY, "redirections are not followed, so give the final URL"},
        {400, 400, DELIVERY_REJECTED, "it finds the alert malformed"},
        {401, 401, DELIVERY_AWAY, "check --token-file"},
        {404, 405, DELIVERY_AWAY, "check the URL's path"},
        {408, 408, DELIVERY_AWAY, "it timed out"},
        {413, 413, DELIVERY_REJECTED, "it finds the alert too large"},
        {422, 422, DELIVERY_REJECTED, "it cannot process the alert"},
        {429, 429, DELIVERY_AWAY, "it is busy"},
        {502, 504, DELIVERY_AWAY, "it is unavailable"},
        {LONG_MIN, LONG_MAX, DELIVERY_REFUSED, "see its log"},
    };
    size_t row = 0;
    while (status < verdicts[row].first || status > verdicts[row].last)
        row++;
    if (verdicts[row].outcome != DELIVERY_ACCEPTED)
        error_format(error, FERRULE_UNREACHABLE, "it answered HTTP %ld; %s", status,
                     verdicts[row].advice);
    return verdicts[row].outcome;
}

delivery http_post(http_client *client, const json_t *body, ferrule_error *error)
{
    g_autofree char *text = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15));
    long status = 0;
    CURLcode code = curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, text);
    if (code == CURLE_OK && (code = curl_easy_perform(client->curl)) == CURLE_OK)
        code = curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_OK)
        return judge(status, error);
    error_format(error, FERRULE_UNREACHABLE, "%s; %s", curl_easy_strerror(code),
                 code == CURLE_PEER_FAILED_VERIFICATION
                     ? "check the host's name, and give its authority with --cafile"
                     : "check that it is running");
    return DELIVERY_AWAY;
}

int64_t http_client_asked_pause_ms(const http_client *client)
{
    return http_pause_ms(client->curl, 0, 0);
}
