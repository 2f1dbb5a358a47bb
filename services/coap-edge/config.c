#include "services/coap-edge/config.h"

#include "common/sdk/coap/caller.h"

static const char *check_url(const char *url)
{
    g_auto(locator) place = {0};
    return locator_parse_origin(url, &place, NULL)
               ? NULL
               : "coap://HOST:PORT, coaps://HOST:PORT or coap+tcp://HOST:PORT";
}

static const char *check_broker_name(const char *name)
{
    return config_check_name(name) || strchr(name, '.') ? "a broker's name in smqtt-bridge" : NULL;
}

static const config_field login_fields[] = {
    CONFIG_FIELD(station_login, username, CONFIG_TEXT, .required = true),
    CONFIG_FIELD(station_login, password, CONFIG_TEXT, .required = true),
    {0},
};

static const config_field device_fields[] = {
    CONFIG_FIELD(device_config, url, CONFIG_TEXT, .required = true, .check = check_url),
    CONFIG_FIELD(device_config, topics, CONFIG_TEXTS, .required = true,
                 .check = config_check_filter),
    CONFIG_FIELD(station_login, username, CONFIG_TEXT, ),
    CONFIG_FIELD(station_login, password, CONFIG_TEXT, ),
    CONFIG_FIELD(device_config, window, CONFIG_NUMBER, .fallback = "4", .least = 1,
                 .most = CALLER_MAX_WINDOW),
    {0},
};

const config_field edge_config_fields[] = {
    SERVICE_CONFIG_FIELDS,
    CONFIG_FIELD(edge_config, state_folder, CONFIG_PATH, .required = true),
    CONFIG_FIELD(edge_config, spool_megabytes, CONFIG_NUMBER, .fallback = "64", .least = 8,
                 .most = 1 << 20),
    CONFIG_FIELD(edge_config, telemetry, CONFIG_SECTION, .fields = telemetry_config_fields),
    CONFIG_FIELD(edge_config, listen, CONFIG_TEXTS, .fallback = "coap://127.0.0.1:5683",
                 .check = check_url),
    CONFIG_FIELD(edge_config, logins, CONFIG_LIST, .fields = login_fields,
                 .size = sizeof(station_login)),
    CONFIG_FIELD(edge_config, brokers, CONFIG_TEXTS, .check = check_broker_name),
    CONFIG_FIELD(edge_config, topics, CONFIG_TEXTS, .fallback = "#", .check = config_check_filter),
    CONFIG_FIELD(edge_config, devices, CONFIG_LIST, .fields = device_fields,
                 .size = sizeof(device_config)),
    CONFIG_FIELD(edge_config, history_megabytes, CONFIG_NUMBER, .fallback = "16", .least = 2,
                 .most = 1 << 16),
    CONFIG_FIELD(edge_config, max_peers, CONFIG_NUMBER, .fallback = "4096", .least = 1,
                 .most = 1 << 20),
    CONFIG_FIELD(edge_config, max_observers, CONFIG_NUMBER, .fallback = "32768", .least = 1,
                 .most = 1 << 24),
    {0},
};

static bool uses_dtls(const char *url)
{
    g_auto(locator) place = {0};
    return locator_parse(url, &place, NULL) && place.transport == COAP_PROTO_DTLS;
}

static bool check_login(const GPtrArray *logins, guint index, ferrule_error *error)
{
    const station_login *login = logins->pdata[index];
    for (guint i = 0; i < index; i++)
        if (strcmp(((station_login *)logins->pdata[i])->username, login->username) == 0)
            return error_set(error, FERRULE_INVALID,
                             "logins[%u].username is used twice, and DTLS allows a name one key; "
                             "choose another",
                             index);
    g_autofree char *name = g_strdup_printf("logins[%u]", index);
    return station_check_login(login, name, error);
}

static bool check_listeners(const edge_config *config, ferrule_error *error)
{
    bool has_dtls = false;
    for (char **url = config->listen; *url; url++)
        has_dtls |= uses_dtls(*url);
    if (!*config->listen)
        return error_set(error, FERRULE_INVALID, "listen is empty; give it a URL");
    if (has_dtls != (config->logins->len > 0))
        return error_set(error, FERRULE_INVALID,
                         "a coaps:// listener needs logins, and only that kind asks for them; give "
                         "both or neither");
    for (guint i = 0; i < config->logins->len; i++)
        if (!check_login(config->logins, i, error))
            return false;
    return true;
}

bool edge_config_check(const void *data, ferrule_error *error)
{
    const edge_config *config = data;
    for (guint i = 0; i < config->devices->len; i++) {
        const device_config *device = config->devices->pdata[i];
        if (uses_dtls(device->url) && !station_check_login(&device->login, device->url, error))
            return error_set(error, FERRULE_INVALID, "devices[%u]: %s", i, error->message);
        if (!uses_dtls(device->url) && (device->login.username || device->login.password))
            return error_set(error, FERRULE_INVALID,
                             "devices[%u] has a login, which only DTLS uses; write its url as "
                             "coaps://, or leave the login out",
                             i);
    }
    return check_listeners(config, error);
}
