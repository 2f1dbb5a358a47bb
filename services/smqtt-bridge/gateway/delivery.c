/* Messages go to a client in order, with one request outstanding. The broker hears that one at QoS
 * 1 has arrived only when the client says so. It therefore keeps most of a sleeper's messages
 * itself, and sends the rest again if the gateway dies. */
#include "common/sdk/core/topic.h"
#include "services/smqtt-bridge/gateway/session.h"

/* Past the first, QoS 0 is dropped. Past the second, the broker is not read. */
enum { OVERFLOW_BYTES = 128 * 1024, PAUSE_BYTES = 256 * 1024, MAX_REGISTRATIONS = 3 };

typedef struct {
    uint16_t broker_id; /* 0 at QoS 0 */
    bool confirmed, retain;
    uint8_t registrations;
    const char *topic; /* NULL if it only waits its turn to be acknowledged */
    size_t size, cost;
    uint8_t payload[];
} delivery;

static delivery_result judge(const session *client, const char *topic, const mqtt_packet *message)
{
    const gateway_config *config = client->door->config;
    if (!rules_allow_delivery_size(config, message->payload))
        return DELIVERY_OVERSIZED;
    /* A member asks keyd afresh when it wakes. */
    if (!topic || !rules_allow_delivery(config, topic, message->payload) ||
        (client->state == SESSION_ASLEEP && topic_is_internal(topic)))
        return DELIVERY_WITHHELD;
    if (message->qos == 0 && client->delivery_bytes > OVERFLOW_BYTES && !topic_is_internal(topic))
        return DELIVERY_OVERFLOWED;
    return DELIVERY_SENT;
}

static delivery *delivery_new(const char *topic, bytes payload)
{
    size_t topic_size = topic ? strlen(topic) + 1 : 0,
           cost = sizeof(delivery) + payload.size + topic_size;
    delivery *item = g_malloc(cost);
    *item = (delivery){.size = payload.size, .cost = cost};
    if (payload.size)
        memcpy(item->payload, payload.data, payload.size);
    if (topic)
        item->topic = memcpy(item->payload + payload.size, topic, topic_size);
    return item;
}

static bool is_key_message(const GList *node)
{
    const char *topic = ((const delivery *)node->data)->topic;
    return topic && topic_is_internal(topic);
}

/* The first place from `node` on that is behind the key messages there. */
static GList *behind_key_messages(GList *node)
{
    while (node && is_key_message(node))
        node = node->next;
    return node;
}

/* A client with no room for a frame may be waiting for the key to those that it has. So key
 * messages go ahead of all but the outstanding one, and that one makes way when the client turns it
 * down. */
static void enqueue(session *client, delivery *item)
{
    GList *first = client->deliveries.head, *place = NULL;
    if (first && item->topic && topic_is_internal(item->topic))
        place = behind_key_messages(first->next);
    g_queue_insert_before(&client->deliveries, place, item);
    client->delivery_bytes += item->cost;
}

static void make_way(session *client)
{
    GList *first = client->deliveries.head;
    if (is_key_message(first) || !first->next || !is_key_message(first->next))
        return;
    mqttsn_retry_answered(&client->retry, clock_steady_ms());
    GList *place = behind_key_messages(first->next);
    g_queue_insert_before_link(&client->deliveries, place,
                               g_queue_pop_head_link(&client->deliveries));
    delivery_continue(client);
}

void delivery_add(session *client, const mqtt_packet *message)
{
    g_autofree char *topic = rules_read_topic(message->topic);
    delivery_result result = judge(client, topic, message);
    bool carried = result == DELIVERY_SENT;
    *client->door->deliveries[result] += !carried;
    if (!carried && message->qos == 0)
        return;
    delivery *item =
        carried ? delivery_new(topic, message->payload) : delivery_new(NULL, (bytes){0});
    item->broker_id = message->id;
    item->retain = message->retain;
    /* keyd's replies cross the broker at QoS 0, but a lost piece would cost the whole reply. */
    item->confirmed =
        message->qos > 0 || (client->confirms_keys && g_str_has_prefix(topic, TOPIC_KEY_REPLY));
    enqueue(client, item);
    delivery_continue(client);
}

static void finish_first(session *client, delivery_result result)
{
    g_autofree delivery *item = g_queue_pop_head(&client->deliveries);
    client->delivery_bytes -= item->cost;
    *client->door->deliveries[result] += item->topic != NULL;
    if (item->broker_id)
        upstream_send(client->broker, &(mqtt_packet){.type = MQTT_PUBACK, .id = item->broker_id});
}

static void ask(session *client, const mqttsn_packet *request)
{
    client->outstanding = *request;
    client->outstanding.id = mqttsn_next_id(&client->last_id);
    mqttsn_retry_begin(&client->retry, clock_steady_ms());
    session_send(client, &client->outstanding);
}

/* Names the topic as the client knows it. False if it must first be told the id. */
static bool address_packet(session *client, const char *topic, mqttsn_packet *packet)
{
    if (!topic_table_find(&client->topics, topic) && mqttsn_short_id(topic)) {
        packet->topic_kind = MQTTSN_SHORT;
        packet->topic_id = mqttsn_short_id(topic);
        return true;
    }
    const topic_entry *entry = topic_table_add(&client->topics, topic);
    packet->topic_kind = entry->predefined_id ? MQTTSN_PREDEFINED : MQTTSN_NAMED;
    packet->topic_id = entry->predefined_id ? entry->predefined_id : entry->id;
    return entry->predefined_id || entry->known;
}

static void send_first(session *client)
{
    delivery *item = g_queue_peek_head(&client->deliveries);
    mqttsn_packet packet = {.type = MQTTSN_PUBLISH,
                            .qos = item->confirmed,
                            .retain = item->retain,
                            .body = {item->payload, item->size}};
    if (!item->topic || item->registrations > MAX_REGISTRATIONS) {
        finish_first(client, DELIVERY_REJECTED);
    } else if (!address_packet(client, item->topic, &packet)) {
        ask(client, &(mqttsn_packet){.type = MQTTSN_REGISTER,
                                     .topic_id = packet.topic_id,
                                     .body = bytes_of_text(item->topic)});
    } else if (item->confirmed) {
        ask(client, &packet);
    } else {
        session_send(client, &packet);
        finish_first(client, DELIVERY_SENT);
    }
}

void delivery_continue(session *client)
{
    bool is_listening = client->state == SESSION_ACTIVE || client->state == SESSION_AWAKE;
    while (is_listening && client->retry.tries == 0 && client->deliveries.length)
        send_first(client);
    if (client->state == SESSION_AWAKE && client->deliveries.length == 0) {
        client->state = SESSION_ASLEEP;
        session_send(client, &(mqttsn_packet){.type = MQTTSN_PINGRESP});
    }
    upstream_pause_reading(client->broker, client->delivery_bytes > PAUSE_BYTES);
}

/* A client may answer any PUBLISH, even at QoS 0, by saying that it does not know the id. */
datagram_result delivery_acknowledged(session *client, const mqttsn_packet *answer)
{
    const mqttsn_packet *request = &client->outstanding;
    bool is_awaited =
        client->retry.tries && answer->type == request->type + 1 && answer->id == request->id;
    bool is_unknown = answer->type == MQTTSN_PUBACK && answer->code == MQTTSN_INVALID_TOPIC;
    topic_entry *entry =
        topic_table_find_id(&client->topics, is_awaited ? request->topic_id : answer->topic_id);
    if (entry && is_unknown && (is_awaited || answer->id == 0))
        entry->known = false;
    if (!is_awaited)
        return is_unknown ? DATAGRAM_ACCEPTED : DATAGRAM_DUPLICATE;
    if (answer->code == MQTTSN_CONGESTION) {
        make_way(client);
        return DATAGRAM_ACCEPTED;
    }

    mqttsn_retry_answered(&client->retry, clock_steady_ms());
    if (is_unknown)
        ((delivery *)g_queue_peek_head(&client->deliveries))->registrations++;
    else if (answer->code != MQTTSN_ACCEPTED)
        finish_first(client, DELIVERY_REJECTED);
    else if (answer->type == MQTTSN_PUBACK)
        finish_first(client, DELIVERY_SENT);
    else if (entry)
        entry->known = true;
    delivery_continue(client);
    return DATAGRAM_ACCEPTED;
}

bool delivery_retry(session *client, int64_t now_ms)
{
    if (client->retry.tries == 0 || now_ms < client->retry.due_ms)
        return true;
    if (!mqttsn_retry_again(&client->retry, now_ms))
        return false;
    client->outstanding.duplicate = true;
    session_send(client, &client->outstanding);
    ++*client->door->retries;
    return true;
}
