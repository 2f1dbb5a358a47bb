#include "common/sdk/mqtt/endpoint.h"

#include <sys/mman.h>
#include <unistd.h>

static bool parse_url(mqtt_endpoint *endpoint, const char *url, ferrule_error *error)
{
    g_autoptr(GUri) parts = url ? g_uri_parse(url, G_URI_FLAGS_NONE, NULL) : NULL;
    const char *scheme = parts ? g_uri_get_scheme(parts) : "";
    const char *host = parts ? g_uri_get_host(parts) : NULL;
    endpoint->tls = g_strv_contains((const char *[]){"mqtts", "ssl", NULL}, scheme);
    endpoint->datagrams = strcmp(scheme, "mqtt-sn") == 0;
    if (parts && g_uri_get_userinfo(parts))
        return error_set(error, FERRULE_INVALID,
                         "a broker's URL may not hold credentials; give the username and password "
                         "on their own");
    if (!host || !*host ||
        (!endpoint->tls &&
         !g_strv_contains((const char *[]){"mqtt", "tcp", "mqtt-sn", NULL}, scheme)))
        return error_set(
            error, FERRULE_INVALID,
            "\"%s\" is not a broker's URL; write mqtt://HOST:PORT, or mqtts://HOST:PORT "
            "for TLS, or mqtt-sn://HOST:PORT",
            url ? url : "");
    int port = g_uri_get_port(parts) > 0 ? g_uri_get_port(parts) : endpoint->tls ? 8883 : 1883;
    endpoint->host = g_strdup(host);
    endpoint->port = g_strdup_printf("%d", port);
    endpoint->paho_url = g_uri_join(G_URI_FLAGS_NONE, endpoint->tls ? "ssl" : "tcp", NULL, host,
                                    port, "", NULL, NULL);
    return true;
}

/* Paho reads authorities only from a path. */
static bool present_as_file(mqtt_endpoint *endpoint, const char *pem, ferrule_error *error)
{
    endpoint->ca_memory = memfd_create("broker-ca", MFD_CLOEXEC);
    if (endpoint->ca_memory < 0 || write(endpoint->ca_memory, pem, strlen(pem)) < 0)
        return file_fail(error, "hold", "the broker's CA certificate");
    endpoint->ca_file = g_strdup_printf("/proc/self/fd/%d", endpoint->ca_memory);
    return true;
}

bool mqtt_endpoint_init(mqtt_endpoint *endpoint, const mqtt_link_options *options,
                        ferrule_error *error)
{
    *endpoint = (mqtt_endpoint){
        .url = g_strdup(options->url),
        .username = g_strdup(options->username),
        .password = g_strdup(options->password),
        .ca_file = g_strdup(options->ca_file),
        .certificate_file = g_strdup(options->certificate_file),
        .key_file = g_strdup(options->key_file),
        .ca_memory = -1,
    };
    if (!parse_url(endpoint, options->url, error))
        return false;
    const char *files[] = {options->ca_file, options->certificate_file, options->key_file};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (files[i] && !endpoint->tls)
            return error_set(error, FERRULE_INVALID,
                             "%s is for TLS, which %s does not use; write mqtts://", files[i],
                             options->url);
        if (files[i] && access(files[i], R_OK) != 0)
            return file_fail(error, "read", files[i]);
    }
    return options->ca_file || !options->ca_pem ||
           present_as_file(endpoint, options->ca_pem, error);
}

void mqtt_endpoint_clear(mqtt_endpoint *endpoint)
{
    char *texts[] = {endpoint->url,
                     endpoint->paho_url,
                     endpoint->username,
                     endpoint->password,
                     endpoint->certificate_file,
                     endpoint->key_file,
                     endpoint->ca_file,
                     endpoint->host,
                     endpoint->port};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    file_close(endpoint->ca_memory);
}

bool mqtt_endpoint_is_broker(const mqtt_endpoint *endpoint, ferrule_error *error)
{
    return !endpoint->datagrams ||
           error_set(error, FERRULE_INVALID,
                     "%s is a gateway; name its broker, with mqtt:// or mqtts://", endpoint->url);
}

void mqtt_endpoint_apply(const mqtt_endpoint *endpoint, MQTTAsync_connectOptions *connect,
                         MQTTAsync_SSLOptions *tls)
{
    connect->username = endpoint->username;
    connect->password = endpoint->password;
    if (!endpoint->tls)
        return;
    connect->ssl = tls;
    tls->trustStore = endpoint->ca_file;
    tls->keyStore = endpoint->certificate_file;
    tls->privateKey = endpoint->key_file;
    tls->enableServerCertAuth = 1;
    tls->verify = 1; /* the host's name too */
}

void mqtt_endpoint_explain(const mqtt_endpoint *endpoint, int code, ferrule_error *error)
{
    enum { OLD_BAD_VERSION = 1, OLD_BAD_PASSWORD = 4, OLD_NOT_AUTHORIZED = 5 };
    switch (code) {
    case OLD_BAD_PASSWORD:
    case OLD_NOT_AUTHORIZED:
    case MQTTREASONCODE_BAD_USER_NAME_OR_PASSWORD:
    case MQTTREASONCODE_NOT_AUTHORIZED:
        error_format(error, FERRULE_DENIED,
                     "the broker at %s refused the credentials; check the username and password",
                     endpoint->url);
        break;
    case OLD_BAD_VERSION:
    case MQTTREASONCODE_UNSUPPORTED_PROTOCOL_VERSION:
        error_format(error, FERRULE_INVALID,
                     "the broker at %s does not speak this version of MQTT; choose 3.1.1",
                     endpoint->url);
        break;
    default:
        error_format(error, FERRULE_UNREACHABLE,
                     "cannot connect to the broker at %s; check that %s", endpoint->url,
                     endpoint->tls ? "it is running, and that its certificate is from the CA given "
                                     "and names this host"
                                   : "it is running: ferrule status");
    }
}
