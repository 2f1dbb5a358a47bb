#include "services/cli/connection.h"

#include "common/runtime/config.h"
#include "common/sdk/member/identity.h"

GOptionEntry *connection_add_options(connection_options *given, const GOptionEntry *own)
{
    given->qos = 1;
    const GOptionEntry shared[] = {
        {"as", 0, 0, G_OPTION_ARG_FILENAME, &given->identity,
         "The member's identity, which also names its broker", "FILE"},
        {"qos", 'q', 0, G_OPTION_ARG_INT, &given->qos, "0, 1 (the default) or 2", "QOS"},
        {"broker", 'L', 0, G_OPTION_ARG_STRING, &given->url,
         "Another broker or a gateway: mqtt://HOST:PORT, mqtts:// or mqtt-sn://", "URL"},
        {"host", 'h', 0, G_OPTION_ARG_STRING, &given->host, "Another host", "HOST"},
        {"port", 'p', 0, G_OPTION_ARG_INT, &given->port, "Another port", "PORT"},
        {"username", 'u', 0, G_OPTION_ARG_STRING, &given->username, "A login at the broker",
         "NAME"},
        {"pw", 'P', 0, G_OPTION_ARG_STRING, &given->password,
         "Its password (or $FERRULE_BROKER_PASSWORD)", "PASSWORD"},
        {"cafile", 0, 0, G_OPTION_ARG_FILENAME, &given->ca_file,
         "The broker's certificate authority; implies TLS", "FILE"},
        {"cert", 0, 0, G_OPTION_ARG_FILENAME, &given->certificate_file, "A TLS client certificate",
         "FILE"},
        {"key", 0, 0, G_OPTION_ARG_FILENAME, &given->key_file, "Its key", "FILE"},
        {"id", 'i', 0, G_OPTION_ARG_STRING, &given->client_id,
         "The client id, which also names its record of frames seen", "ID"},
        {"disable-clean-session", 'c', 0, G_OPTION_ARG_NONE, &given->persistent,
         "Have the broker queue for that id between runs", NULL},
        {"protocol-version", 'V', 0, G_OPTION_ARG_STRING, &given->version, "5 (the default) or 311",
         "VERSION"},
        {"will-topic", 0, 0, G_OPTION_ARG_STRING, &given->will_topic,
         "Leave a sealed last will on this topic", "TOPIC"},
        {"will-payload", 0, 0, G_OPTION_ARG_FILENAME, &given->will_payload, "Its payload", "TEXT"},
        {"will-qos", 0, 0, G_OPTION_ARG_INT, &given->will_qos, "Its QoS", "QOS"},
        {"will-retain", 0, 0, G_OPTION_ARG_NONE, &given->will_retain, "Have it retained", NULL},
        {"state", 0, 0, G_OPTION_ARG_FILENAME, &given->state_directory,
         "Where keys and that record are kept (default: beside the identity)", "FOLDER"},
    };
    GArray *all = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (; own->long_name; own++)
        g_array_append_vals(all, own, 1);
    g_array_append_vals(all, shared, G_N_ELEMENTS(shared));
    return (GOptionEntry *)g_array_free(all, FALSE);
}

bool connection_check(const connection_options *given, ferrule_error *error)
{
    if (!given->identity)
        return error_set(error, FERRULE_INVALID, "say who you are, with --as IDENTITY_FILE");
    if (given->port < 0 || given->port > UINT16_MAX)
        return error_set(error, FERRULE_INVALID, "--port is from 1 to %d", UINT16_MAX);
    return (given->qos >= 0 && given->qos <= 2 && given->will_qos >= 0 && given->will_qos <= 2) ||
           error_set(error, FERRULE_INVALID, "QoS is 0, 1 or 2");
}

/* The identity's URL, with the parts that were given in place of its own. */
static bool choose_url(const connection_options *given, char **url, ferrule_error *error)
{
    g_auto(identity) who = {0};
    if (!identity_load(given->identity, &who, error))
        return false;
    const char *base = given->url ? given->url : who.broker.url;
    g_autoptr(GUri) parts = base ? g_uri_parse(base, G_URI_FLAGS_NONE, NULL) : NULL;
    if (!parts || (!given->host && !given->port && !given->ca_file))
        *url = g_strdup(base);
    else
        *url = g_uri_join(G_URI_FLAGS_NONE, given->ca_file ? "mqtts" : g_uri_get_scheme(parts),
                          NULL, given->host ? given->host : g_uri_get_host(parts),
                          given->port ? given->port : g_uri_get_port(parts), "", NULL, NULL);
    return true;
}

static void on_trouble(void *context G_GNUC_UNUSED, const ferrule_error *trouble)
{
    command_fail(trouble);
}

ferrule_client *connection_open(const connection_options *given, ferrule_handlers handlers,
                                ferrule_error *error)
{
    static const char *const versions[] = {"5", "311", "mqttv5", "mqttv311", NULL};
    uint32_t version = 1;
    g_autofree char *url = NULL;
    if (!connection_check(given, error) ||
        (given->version && !config_read_choice(versions, "-V", given->version, &version, error)) ||
        !choose_url(given, &url, error))
        return NULL;
    handlers.on_trouble = handlers.on_trouble ? handlers.on_trouble : on_trouble;
    const ferrule_options options = {
        .handlers = handlers,
        .broker = url,
        .username = given->username,
        .password = given->password || !given->username ? given->password
                                                        : g_getenv("FERRULE_BROKER_PASSWORD"),
        .ca_file = given->ca_file,
        .certificate_file = given->certificate_file,
        .key_file = given->key_file,
        .mqtt_3_1_1 = version % 2 == 0,
        .client_id = given->client_id,
        .persistent = given->persistent,
        .will_topic = given->will_topic,
        .will_payload = given->will_payload,
        .will_size = given->will_payload ? strlen(given->will_payload) : 0,
        .will_flags = given->will_qos | (given->will_retain ? FERRULE_RETAIN : 0),
        .max_messages = given->max_messages,
        .state_directory = given->state_directory,
        .sign_each = given->sign_each,
    };
    mqtt_link_leave_threads();
    return ferrule_connect(given->identity, &options, error);
}
