#include "services/anomalyd/forward/destination.h"

#include <sys/socket.h>

#include "common/sdk/member/certificate.h"
#include "common/sdk/member/clock.h"
#include "services/anomalyd/forward/format.h"
#include "services/anomalyd/forward/http.h"
#include "services/anomalyd/forward/syslog.h"

#define ALERTMANAGER_PATH "/api/v2/alerts"

enum { RESENDS_IN_A_LIFE = 10 };

static const char *const kind_names[] = {"webhook", "alertmanager", "syslog"};

static const struct {
    const char *scheme;
    bool for_syslog;
    int port;
} schemes[] = {{"http", false, 80}, {"https", false, 443}, {"tcp", true, 514}, {"udp", true, 514}};

struct destination {
    destination_kind kind;
    char *name;
    GUri *url;
    int port;
    int64_t resend_ms;
    http_client *http;
};

static bool has_scheme(const destination *target, const char *scheme)
{
    return strcmp(g_uri_get_scheme(target->url), scheme) == 0;
}

static bool parse_url(destination *target, const char *text, ferrule_error *error)
{
    bool for_syslog = target->kind == TO_SYSLOG;
    target->url = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);
    const char *host = target->url && !strchr(text, ' ') ? g_uri_get_host(target->url) : NULL;
    for (size_t i = 0; host && *host && i < G_N_ELEMENTS(schemes); i++) {
        if (schemes[i].for_syslog != for_syslog || !has_scheme(target, schemes[i].scheme))
            continue;
        int port = g_uri_get_port(target->url);
        target->port = port > 0 ? port : schemes[i].port;
        target->name = g_strdup_printf("%s-%s-%d", kind_names[target->kind], host, target->port);
        g_strcanon(target->name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
        return true;
    }
    return error_set(error, FERRULE_INVALID, "--%s takes a URL such as %s",
                     kind_names[target->kind],
                     for_syslog ? "tcp://HOST:514 or udp://HOST:514" : "https://HOST:PORT/PATH");
}

static bool check_security(const destination *target, const destination_options *options,
                           ferrule_error *error)
{
    static const char *const loopback[] = {"localhost", "127.0.0.1", "::1", NULL};
    bool tls = has_scheme(target, "https");
    bool stays_here =
        has_scheme(target, "http") && g_strv_contains(loopback, g_uri_get_host(target->url));
    if ((options->ca_file && !tls) || (options->token && !tls && !stays_here))
        return error_set(error, FERRULE_INVALID, "--cafile and --token-file need an https:// URL");
    if (g_uri_get_userinfo(target->url) && !tls && !stays_here)
        return error_set(error, FERRULE_INVALID,
                         "a password in the URL would cross the network unprotected; use https://");
    if (options->token && !g_regex_match_simple("^[!-~]+$", options->token, G_REGEX_RAW, 0))
        return error_set(error, FERRULE_INVALID,
                         "the first line of --token-file must be the token alone, in ASCII");
    g_autoptr(GByteArray) authorities =
        options->ca_file ? certificate_read_pem(options->ca_file, error) : NULL;
    return !options->ca_file || authorities;
}

/* People give Alertmanager's address with its API's path, with part of it, and without. */
static char *alertmanager_url(GUri *given)
{
    static const char *const endings[] = {"/", "/alerts", "/v2", "/v1", "/api"};
    g_autofree char *prefix = g_strdup(g_uri_get_path(given));
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(prefix, endings[i]) && (i == 0 || strstr(prefix, "/api")))
            prefix[strlen(prefix) - strlen(endings[i])] = '\0';
    g_autofree char *path = g_strconcat(prefix, ALERTMANAGER_PATH, NULL);
    return g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(given), g_uri_get_userinfo(given),
                      g_uri_get_host(given), g_uri_get_port(given), path, g_uri_get_query(given),
                      NULL);
}

destination *destination_new(const destination_options *options, ferrule_error *error)
{
    g_autoptr(destination) target = g_new0(destination, 1);
    target->kind = options->kind;
    if (!parse_url(target, options->url, error) || !check_security(target, options, error))
        return NULL;
    if (target->kind == TO_SYSLOG)
        return g_steal_pointer(&target);
    if (target->kind == TO_ALERTMANAGER)
        target->resend_ms = options->resend_seconds * INT64_C(1000);
    g_autofree char *url =
        target->kind == TO_ALERTMANAGER ? alertmanager_url(target->url) : g_strdup(options->url);
    target->http = http_client_new(url, options->ca_file, options->token, error);
    return target->http ? g_steal_pointer(&target) : NULL;
}

void destination_free(destination *target)
{
    http_client_free(target->http);
    g_clear_pointer(&target->url, g_uri_unref);
    g_free(target->name);
    g_free(target);
}

const char *destination_name(const destination *target)
{
    return target->name;
}

int64_t destination_resend_ms(const destination *target)
{
    return target->resend_ms;
}

int64_t destination_asked_pause_ms(const destination *target)
{
    return target->http ? http_client_asked_pause_ms(target->http) : 0;
}

delivery destination_send(destination *target, const alert *const *events, size_t count,
                          ferrule_error *error)
{
    int64_t now_ms = clock_wall_ms();
    if (target->kind == TO_SYSLOG) {
        g_autoptr(GString) record = format_cef(*events, g_get_host_name(), now_ms);
        return syslog_send(g_uri_get_host(target->url), target->port,
                           has_scheme(target, "tcp") ? SOCK_STREAM : SOCK_DGRAM,
                           bytes_of_text(record->str), error);
    }
    g_autoptr(json_t) body = target->kind == TO_WEBHOOK ? format_webhook(*events) : json_array();
    for (size_t i = 0; target->kind == TO_ALERTMANAGER && i < count; i++)
        json_array_append_new(
            body, format_alertmanager(events[i], now_ms, RESENDS_IN_A_LIFE * target->resend_ms));
    return http_post(target->http, body, error);
}
