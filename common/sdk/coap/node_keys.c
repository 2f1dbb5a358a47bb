#include <sys/eventfd.h>

#include "common/sdk/coap/node.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/mqtt/link.h"

enum { MAX_QUEUED_MESSAGES = 2 * JOIN_MAX_PIECES };

struct node_keys {
    call *asking;
    ferrule_error failure; /* of the latest request through the edge */
    bool refused;          /* by the network, or for good */

    mqtt_link *broker;
    GAsyncQueue *arrivals; /* from the broker's thread; an empty one says that it has connected */
    file_descriptor wake;
};

void node_keys_take(ferrule_coap *coap, bytes message)
{
    ferrule_member_key_message(coap->member, clock_wall_ms(), message.data, message.size);
    coap->keys_changed = true;
}

static void on_reply(void *context, const outcome *result)
{
    ferrule_coap *coap = context;
    node_keys *keys = coap->keys;
    keys->asking = NULL;
    if (result->failure) {
        keys->failure = *result->failure;
        keys->refused = !result->code || result->failure->status != FERRULE_UNREACHABLE;
        return;
    }
    keys->failure.status = FERRULE_OK;
    for (bytes_reader pieces = {.rest = result->payload}; pieces.rest.size && !pieces.failed;)
        node_keys_take(coap, bytes_read_sized(&pieces, 1));
}

void node_keys_send(void *context, const uint8_t *request, size_t size)
{
    ferrule_coap *coap = context;
    node_keys *keys = coap->keys;
    if (keys->broker) {
        mqtt_link_publish(keys->broker, TOPIC_KEY_REQUEST, (bytes){request, size}, MQTT_URGENT);
        return;
    }
    const question asked = {.method = COAP_REQUEST_CODE_POST,
                            .path = TOPIC_KEY_REQUEST,
                            .payload = {request, size},
                            .urgent = true};
    call_cancel(keys->asking); /* the member has given it up */
    keys->asking = caller_ask(coap->edge, &asked, on_reply, coap);
}

static void post(node_keys *keys, bytes message)
{
    if (g_async_queue_length(keys->arrivals) < MAX_QUEUED_MESSAGES)
        g_async_queue_push(keys->arrivals, buffer_copy(message));
    eventfd_write(keys->wake, 1);
}

static void on_broker_message(void *keys, const char *topic G_GNUC_UNUSED, bytes payload,
                              int qos G_GNUC_UNUSED, bool retained G_GNUC_UNUSED)
{
    if (payload.size && payload.size <= JOIN_MAX_MESSAGE)
        post(keys, payload);
}

static void on_broker_connect(void *keys)
{
    post(keys, (bytes){0});
}

void node_keys_attend(ferrule_coap *coap)
{
    node_keys *keys = coap->keys;
    for (GByteArray *next; keys->arrivals && (next = g_async_queue_try_pop(keys->arrivals));) {
        g_autoptr(GByteArray) message = next;
        if (message->len)
            node_keys_take(coap, bytes_of_array(message));
        else
            ferrule_member_refresh(coap->member, clock_wall_ms());
    }
}

static bool connect_to_broker(ferrule_coap *coap, const char *reply_topic, ferrule_error *error)
{
    node_keys *keys = coap->keys;
    const identity_broker *own = &coap->member->who.broker;
    const mqtt_link_options options = {.url = own->url,
                                       .username = coap->login.username,
                                       .password = coap->login.password,
                                       .ca_pem = own->ca_pem,
                                       .on_message = on_broker_message,
                                       .on_connect = on_broker_connect,
                                       .context = keys};
    if ((keys->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return file_fail(error, "make", "an eventfd");
    station_wake_on(coap->post, keys->wake);
    keys->arrivals = g_async_queue_new_full((GDestroyNotify)g_byte_array_unref);
    if (!(keys->broker = mqtt_link_new(&options, error)))
        return false;
    mqtt_link_subscribe(keys->broker, reply_topic, 0);
    mqtt_link_subscribe(keys->broker, TOPIC_KEY_NOTICE, 0);
    mqtt_link_start(keys->broker);
    return mqtt_link_await_ready(keys->broker, coap->timeout_ms, error) ||
           (error->status == FERRULE_UNREACHABLE && coap->member->chain.granted_ms);
}

bool node_keys_start(ferrule_coap *coap, bool over_mqtt, ferrule_error *error)
{
    coap->keys = g_new(node_keys, 1);
    *coap->keys = (node_keys){.wake = -1};
    if (coap->member->who.kind == IDENTITY_SEND_ONLY)
        return true;
    g_autofree char *reply_topic = g_strdup_printf(TOPIC_KEY_REPLY "%u", coap->member->who.number);
    if (over_mqtt)
        return connect_to_broker(coap, reply_topic, error);
    node_topics_follow_keys(coap, reply_topic);
    node_topics_follow_keys(coap, TOPIC_KEY_NOTICE);
    return true;
}

bool node_keys_await(ferrule_coap *coap, ferrule_error *error)
{
    const node_keys *keys = coap->keys;
    int64_t deadline_ms = clock_steady_ms() + coap->timeout_ms;
    while (!member_is_settled(coap->member, error)) {
        if (error->status != FERRULE_UNREACHABLE)
            return false;
        bool hopeless = keys->refused && !coap->member->chain.granted_ms;
        if (hopeless || clock_steady_ms() >= deadline_ms) {
            if (keys->failure.status != FERRULE_OK)
                *error = keys->failure;
            else if (coap->edge && !keys->broker)
                caller_has_answered(coap->edge, error);
            return false;
        }
        if (!node_wait(coap, error))
            return false;
    }
    return true;
}

void node_keys_stop(ferrule_coap *coap)
{
    g_autofree node_keys *keys = g_steal_pointer(&coap->keys);
    if (!keys)
        return;
    call_cancel(keys->asking);
    mqtt_link_free(keys->broker);
    g_clear_pointer(&keys->arrivals, g_async_queue_unref);
    file_close(keys->wake);
}
