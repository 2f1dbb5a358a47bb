#include "services/smqtt-bridge/key_relay.h"

#include "common/runtime/key_line.h"
#include "common/sdk/core/join.h"
#include "common/sdk/core/topic.h"

enum { MAILBOX_BYTES = 8 << 20 };

struct key_relay {
    key_line *keyd;
    mqtt_link *broker;
    mailbox *requests;
    metric *relayed, *malformed, *dropped;
};

/* An empty request stands for asking keyd to repeat its notices. */
static void post(key_relay *keys, bytes request)
{
    *keys->dropped += !mailbox_post(keys->requests, buffer_copy(request), request.size);
}

static void on_request(void *context, const char *topic G_GNUC_UNUSED, bytes payload,
                       int qos G_GNUC_UNUSED, bool retained)
{
    key_relay *keys = context;
    if (join_claimed_member(payload) && !retained)
        post(keys, payload);
    else
        ++*keys->malformed;
}

static void on_connect(void *context)
{
    post(context, (bytes){0});
}

static void pass_request(void *context, void *item)
{
    key_relay *keys = context;
    g_autoptr(GByteArray) message = item;
    if (message->len == 0)
        key_line_ask_for_notices(keys->keyd);
    else
        ++*(key_line_ask(keys->keyd, bytes_of_array(message)) ? keys->relayed : keys->dropped);
}

static void on_delivery(void *context, const pb_key_delivery *delivery)
{
    key_relay *keys = context;
    g_autofree char *topic = key_line_topic(delivery);
    for (size_t i = 0; i < delivery->n_messages; i++) {
        bytes message = bytes_of_field(delivery->messages[i]);
        if (join_type_of(message) != JOIN_NOT_A_MESSAGE)
            mqtt_link_publish(keys->broker, topic, message, MQTT_URGENT);
    }
}

static metric *count_of(const service_context *service, const broker_config *broker,
                        const char *result)
{
    return metrics_get(service->metrics, "ferrule_bridge_key_requests_total",
                       "Key requests from a broker, by what became of them.", "broker",
                       broker->name, "result", result, NULL);
}

key_relay *key_relay_new(const service_context *service, const broker_config *broker,
                         ferrule_error *error)
{
    key_relay *keys = g_new(key_relay, 1);
    *keys = (key_relay){
        .requests = mailbox_new(service->loop, MAILBOX_BYTES, pass_request,
                                (GDestroyNotify)g_byte_array_unref, keys),
        .relayed = count_of(service, broker, "relayed"),
        .malformed = count_of(service, broker, "malformed"),
        .dropped = count_of(service, broker, "dropped"),
    };
    const char *given_id = broker->connection.client_id;
    g_autofree char *client_id = given_id ? g_strconcat(given_id, "-keys", NULL) : NULL;
    mqtt_link_options options = connection_options(&broker->connection);
    options.client_id = client_id;
    options.on_message = on_request;
    options.on_connect = on_connect;
    options.context = keys;
    if (!(keys->broker = mqtt_link_new(&options, error)) ||
        !(keys->keyd = key_line_new(service->bus, service->loop, on_delivery, keys, error))) {
        key_relay_free(keys);
        return NULL;
    }
    mqtt_link_subscribe(keys->broker, TOPIC_KEY_REQUEST, 0);
    return keys;
}

void key_relay_start(key_relay *keys)
{
    mqtt_link_start(keys->broker);
}

void key_relay_free(key_relay *keys)
{
    if (!keys)
        return;
    key_line_free(keys->keyd);
    mqtt_link_free(keys->broker);
    mailbox_close(keys->requests);
    g_free(keys);
}

bool key_relay_is_ready(key_relay *keys)
{
    return mqtt_link_is_ready(keys->broker);
}
