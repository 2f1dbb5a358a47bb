#include "services/smqtt-bridge/config.h"

#include "common/runtime/address.h"
#include "common/sdk/core/join.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/file.h"
#include "common/sdk/mqtt/endpoint.h"
#include "common/sdk/mqttsn/packet.h"

static const char *const protocols[] = {"5", "3.1.1", NULL};

#define CONNECTION_FIELDS                                                                          \
    CONFIG_FIELD(connection_config, url, CONFIG_TEXT, .required = true),                           \
        CONFIG_FIELD(connection_config, username, CONFIG_TEXT, ),                                  \
        CONFIG_FIELD(connection_config, password, CONFIG_TEXT, ),                                  \
        CONFIG_FIELD(connection_config, ca_file, CONFIG_PATH, ),                                   \
        CONFIG_FIELD(connection_config, certificate_file, CONFIG_PATH, ),                          \
        CONFIG_FIELD(connection_config, key_file, CONFIG_PATH, ),                                  \
        CONFIG_FIELD(connection_config, client_id, CONFIG_TEXT, ),                                 \
        CONFIG_FIELD(connection_config, protocol, CONFIG_CHOICE, .fallback = "5",                  \
                     .choices = protocols)

static const char *check_broker_name(const char *name)
{
    return config_check_name(name) || strchr(name, '.') ? "a name of letters, digits, '-' and '_'"
                                                        : NULL;
}

static const config_field connection_fields[] = {CONNECTION_FIELDS, {0}};

static const config_field broker_fields[] = {
    CONFIG_FIELD(broker_config, name, CONFIG_TEXT, .required = true, .check = check_broker_name),
    CONNECTION_FIELDS,
    CONFIG_FIELD(broker_config, topics, CONFIG_TEXTS, .fallback = "#",
                 .check = config_check_filter),
    CONFIG_FIELD(broker_config, plain, CONFIG_TEXTS, .check = config_check_filter),
    {0},
};

static const config_field cascade_fields[] = {
    CONFIG_FIELD(cascade_config, from, CONFIG_TEXT, .required = true),
    CONFIG_FIELD(cascade_config, to, CONFIG_TEXT, .required = true),
    CONFIG_FIELD(cascade_config, topics, CONFIG_TEXTS, .required = true,
                 .check = config_check_filter),
    {0},
};

static const config_field adaptor_fields[] = {
    CONFIG_FIELD(adaptor_config, name, CONFIG_TEXT, .required = true, .check = check_broker_name),
    CONFIG_FIELD(adaptor_config, identity, CONFIG_PATH, .required = true),
    CONFIG_FIELD(adaptor_config, local, CONFIG_SECTION, .fields = connection_fields),
    CONFIG_FIELD(adaptor_config, seal, CONFIG_TEXTS, .check = config_check_filter),
    CONFIG_FIELD(adaptor_config, open, CONFIG_TEXTS, .check = config_check_filter),
    CONFIG_FIELD(adaptor_config, devices, CONFIG_PATHS, ),
    CONFIG_FIELD(adaptor_config, sign_each, CONFIG_FLAG, ),
    {0},
};

static const char *check_topic(const char *topic)
{
    return topic_is_valid(topic) ? NULL : "a topic, with no wildcard";
}

static const char *check_address(const char *address)
{
    struct addrinfo *found = address_resolve(address);
    if (!found)
        return "an address and port, such as 10.0.4.1:1883";
    freeaddrinfo(found);
    return NULL;
}

static const config_field predefined_fields[] = {
    CONFIG_FIELD(predefined_config, id, CONFIG_NUMBER, .required = true, .least = 1,
                 .most = UINT16_MAX - 1),
    CONFIG_FIELD(predefined_config, topic, CONFIG_TEXT, .required = true, .check = check_topic),
    {0},
};

static const config_field gateway_fields[] = {
    CONFIG_FIELD(gateway_config, name, CONFIG_TEXT, .required = true, .check = check_broker_name),
    CONFIG_FIELD(gateway_config, listen, CONFIG_TEXT, .required = true, .check = check_address),
    CONFIG_FIELD(gateway_config, broker, CONFIG_SECTION, .fields = connection_fields),
    CONFIG_FIELD(gateway_config, topics, CONFIG_TEXTS, .fallback = "#",
                 .check = config_check_filter),
    CONFIG_FIELD(gateway_config, plain, CONFIG_TEXTS, .check = config_check_filter),
    CONFIG_FIELD(gateway_config, predefined, CONFIG_LIST, .fields = predefined_fields,
                 .size = sizeof(predefined_config)),
    CONFIG_FIELD(gateway_config, max_clients, CONFIG_NUMBER, .fallback = "1000", .least = 1,
                 .most = 50000),
    CONFIG_FIELD(gateway_config, max_payload, CONFIG_NUMBER, .fallback = "65498",
                 .least = JOIN_MAX_MESSAGE, .most = MQTTSN_MAX_DATAGRAM - MQTTSN_MAX_OVERHEAD),
    {0},
};

const config_field bridge_config_fields[] = {
    SERVICE_CONFIG_FIELDS,
    CONFIG_FIELD(bridge_config, state_folder, CONFIG_PATH, .required = true),
    CONFIG_FIELD(bridge_config, spool_megabytes, CONFIG_NUMBER, .fallback = "256", .least = 8,
                 .most = 1 << 20),
    CONFIG_FIELD(bridge_config, telemetry, CONFIG_SECTION, .fields = telemetry_config_fields),
    CONFIG_FIELD(bridge_config, brokers, CONFIG_LIST, .fields = broker_fields,
                 .size = sizeof(broker_config)),
    CONFIG_FIELD(bridge_config, cascades, CONFIG_LIST, .fields = cascade_fields,
                 .size = sizeof(cascade_config)),
    CONFIG_FIELD(bridge_config, adaptors, CONFIG_LIST, .fields = adaptor_fields,
                 .size = sizeof(adaptor_config)),
    CONFIG_FIELD(bridge_config, gateways, CONFIG_LIST, .fields = gateway_fields,
                 .size = sizeof(gateway_config)),
    {0},
};

int bridge_config_find_broker(const bridge_config *config, const char *name)
{
    for (guint i = 0; i < config->brokers->len; i++)
        if (strcmp(((broker_config *)config->brokers->pdata[i])->name, name) == 0)
            return (int)i;
    return -1;
}

bool filters_overlap(char *const *some, char *const *others)
{
    for (; *some; some++)
        for (char *const *other = others; *other; other++)
            if (topic_filters_overlap(*some, *other))
                return true;
    return false;
}

/* Under MQTT 5 a broker sends a message once for each filter that it matches. */
static bool check_disjoint(const char *list, guint index, const char *key, char *const *filters,
                           ferrule_error *error)
{
    for (; *filters; filters++)
        for (char *const *other = filters + 1; *other; other++)
            if (topic_filters_overlap(*filters, *other))
                return error_set(error, FERRULE_INVALID,
                                 "%s[%u].%s: \"%.100s\" and \"%.100s\" overlap, so messages would "
                                 "come twice; keep one, or narrow them",
                                 list, index, key, *filters, *other);
    return true;
}

static bool check_connection(const char *list, guint index, const char *key,
                             const connection_config *connection, ferrule_error *error)
{
    const mqtt_link_options options = connection_options(connection);
    mqtt_endpoint endpoint;
    bool usable =
        mqtt_endpoint_init(&endpoint, &options, error) && mqtt_endpoint_is_broker(&endpoint, error);
    mqtt_endpoint_clear(&endpoint);
    return usable ||
           error_set(error, FERRULE_INVALID, "%s[%u]%s: %s", list, index, key, error->message);
}

static bool check_broker(const bridge_config *config, guint index, ferrule_error *error)
{
    const broker_config *broker = config->brokers->pdata[index];
    if (bridge_config_find_broker(config, broker->name) != (int)index)
        return error_set(error, FERRULE_INVALID, "brokers[%u].name is used twice; choose another",
                         index);
    if (*broker->plain && !filters_overlap(broker->plain, broker->topics))
        return error_set(error, FERRULE_INVALID,
                         "brokers[%u].plain has nothing in common with its topics; widen those",
                         index);
    return check_connection("brokers", index, "", &broker->connection, error) &&
           check_disjoint("brokers", index, "topics", broker->topics, error);
}

static bool check_cascade(const bridge_config *config, guint index, ferrule_error *error)
{
    const cascade_config *cascade = config->cascades->pdata[index];
    int from = bridge_config_find_broker(config, cascade->from),
        to = bridge_config_find_broker(config, cascade->to);
    if (from < 0 || to < 0 || from == to)
        return error_set(error, FERRULE_INVALID,
                         "cascades[%u]: from and to must name two of the brokers", index);
    if (!filters_overlap(cascade->topics, ((broker_config *)config->brokers->pdata[from])->topics))
        return error_set(
            error, FERRULE_INVALID,
            "cascades[%u].topics has nothing in common with brokers[%d].topics; widen that", index,
            from);
    for (guint i = 0; i < index; i++) {
        const cascade_config *other = config->cascades->pdata[i];
        if (strcmp(other->from, cascade->from) == 0 && strcmp(other->to, cascade->to) == 0)
            return error_set(error, FERRULE_INVALID,
                             "cascades[%u] has the same ends as cascades[%u]; join their topics",
                             index, i);
    }
    return true;
}

static bool check_adaptor(const bridge_config *config, guint index, ferrule_error *error)
{
    const adaptor_config *adaptor = config->adaptors->pdata[index];
    for (guint i = 0; i < index; i++)
        if (strcmp(((adaptor_config *)config->adaptors->pdata[i])->name, adaptor->name) == 0)
            return error_set(error, FERRULE_INVALID,
                             "adaptors[%u].name is used twice; choose another", index);
    if (!*adaptor->seal && !*adaptor->open && !*adaptor->devices)
        return error_set(error, FERRULE_INVALID,
                         "adaptors[%u] has nothing to do; give it seal, open or devices", index);
    if (adaptor->local.protocol == PROTOCOL_3_1_1 && filters_overlap(adaptor->seal, adaptor->open))
        return error_set(error, FERRULE_INVALID,
                         "adaptors[%u]: seal and open overlap, which would loop under MQTT 3.1.1; "
                         "separate them, or use protocol 5",
                         index);
    return check_connection("adaptors", index, ".local", &adaptor->local, error) &&
           check_disjoint("adaptors", index, "seal", adaptor->seal, error);
}

int predefined_config_compare(const void *one, const void *other)
{
    return (int)(*(predefined_config *const *)one)->id -
           (int)(*(predefined_config *const *)other)->id;
}

static bool check_gateway(const bridge_config *config, guint index, ferrule_error *error)
{
    const gateway_config *gateway = config->gateways->pdata[index];
    for (guint i = 0; i < index; i++)
        if (strcmp(((gateway_config *)config->gateways->pdata[i])->name, gateway->name) == 0)
            return error_set(error, FERRULE_INVALID,
                             "gateways[%u].name is used twice; choose another", index);
    g_ptr_array_sort(gateway->predefined, predefined_config_compare);
    void **sorted = gateway->predefined->pdata;
    for (guint i = 0; i < gateway->predefined->len; i++) {
        const predefined_config *one = sorted[i];
        if (i && predefined_config_compare(&sorted[i - 1], &sorted[i]) == 0)
            return error_set(error, FERRULE_INVALID,
                             "gateways[%u].predefined has the id %u twice; change one", index,
                             one->id);
        if (!topic_is_internal(one->topic) && !topic_matches_any(gateway->topics, one->topic) &&
            !topic_matches_any(gateway->plain, one->topic))
            return error_set(error, FERRULE_INVALID,
                             "gateways[%u].predefined: nothing could pass on \"%.100s\"; widen its "
                             "topics or plain",
                             index, one->topic);
    }
    return check_connection("gateways", index, ".broker", &gateway->broker, error);
}

bool bridge_config_check(const void *data, ferrule_error *error)
{
    const bridge_config *config = data;
    if (config->brokers->len + config->adaptors->len + config->gateways->len == 0)
        return error_set(error, FERRULE_INVALID,
                         "there is nothing to bridge; add brokers, adaptors or gateways");
    for (guint i = 0; i < config->brokers->len; i++)
        if (!check_broker(config, i, error))
            return false;
    for (guint i = 0; i < config->cascades->len; i++)
        if (!check_cascade(config, i, error))
            return false;
    for (guint i = 0; i < config->adaptors->len; i++)
        if (!check_adaptor(config, i, error))
            return false;
    for (guint i = 0; i < config->gateways->len; i++)
        if (!check_gateway(config, i, error))
            return false;
    return true;
}

mqtt_link_options connection_options(const connection_config *connection)
{
    return (mqtt_link_options){
        .url = connection->url,
        .username = connection->username,
        .password = connection->password,
        .ca_file = connection->ca_file,
        .certificate_file = connection->certificate_file,
        .key_file = connection->key_file,
        .mqtt_3_1_1 = connection->protocol == PROTOCOL_3_1_1,
    };
}

/* NULL if there are none, or the URL is not a broker's. */
static struct addrinfo *addresses_of(const char *url)
{
    mqtt_endpoint endpoint;
    ferrule_error ignored;
    struct addrinfo *found = NULL;
    if (mqtt_endpoint_init(&endpoint, &(mqtt_link_options){.url = url}, &ignored) &&
        getaddrinfo(endpoint.host, endpoint.port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &found) != 0)
        found = NULL;
    mqtt_endpoint_clear(&endpoint);
    return found;
}

bool connection_leads_to(const connection_config *connection, const char *url)
{
    if (!url)
        return false;
    struct addrinfo *some = addresses_of(connection->url), *others = addresses_of(url);
    bool same = strcmp(connection->url, url) == 0;
    for (const struct addrinfo *one = some; one; one = one->ai_next)
        for (const struct addrinfo *other = others; other; other = other->ai_next)
            same |= one->ai_addrlen == other->ai_addrlen &&
                    memcmp(one->ai_addr, other->ai_addr, one->ai_addrlen) == 0;
    g_clear_pointer(&some, freeaddrinfo);
    g_clear_pointer(&others, freeaddrinfo);
    return same;
}

char *bridge_state_path(const bridge_config *config, const char *name, const char *suffix)
{
    return g_strconcat(config->state_folder, "/", name, suffix, NULL);
}

char *connection_client_id(const bridge_config *config, const connection_config *connection,
                           const char *name, ferrule_error *error)
{
    if (connection && connection->client_id)
        return g_strdup(connection->client_id);
    uint64_t random;
    g_autofree char *path = bridge_state_path(config, name, ".client-id");
    if (!file_keep_random(path, &random, sizeof random, error))
        return NULL;
    return g_strdup_printf("ferrule%016" G_GINT64_MODIFIER "x", GUINT64_FROM_BE(random));
}
