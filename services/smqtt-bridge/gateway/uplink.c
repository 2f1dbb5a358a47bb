#include <ferrule/message.h>

#include "common/sdk/core/topic.h"
#include "services/smqtt-bridge/gateway/session.h"

enum { FIRST_FAILURE_CODE = 0x80, ECHO_MS = 1000 };

static datagram_result turn_down(session *client, const mqttsn_packet *request, mqttsn_code code,
                                 datagram_result result)
{
    session_send(client, &(mqttsn_packet){.type = request->type + 1,
                                          .topic_id = request->topic_id,
                                          .id = request->id,
                                          .code = (uint8_t)code});
    return result;
}

datagram_result uplink_register(session *client, const mqttsn_packet *packet)
{
    g_autofree char *topic = rules_read_topic(packet->body);
    if (!topic || !rules_allow_filter(client->door->config, topic))
        return turn_down(client, packet, MQTTSN_NOT_SUPPORTED,
                         packet->body.size > FERRULE_MAX_TOPIC ? DATAGRAM_OVERSIZED
                                                               : DATAGRAM_REFUSED);
    topic_entry *entry = topic_table_add(&client->topics, topic);
    entry->known = true;
    session_send(client,
                 &(mqttsn_packet){.type = MQTTSN_REGACK, .topic_id = entry->id, .id = packet->id});
    return DATAGRAM_ACCEPTED;
}

/* The name for which a predefined or short id stands, or NULL. */
static const char *name_of_fixed_id(const gateway *door, const mqttsn_packet *packet,
                                    char short_name[3])
{
    if (packet->topic_kind == MQTTSN_PREDEFINED)
        return rules_predefined_topic(door->config, packet->topic_id);
    bool is_short = packet->topic_kind == MQTTSN_SHORT &&
                    topic_is_valid(mqttsn_short_name(packet->topic_id, short_name));
    return is_short ? short_name : NULL;
}

static datagram_result check_message(const gateway *door, const char *topic,
                                     const mqttsn_packet *packet)
{
    if (packet->body.size > door->config->max_payload)
        return DATAGRAM_OVERSIZED;
    if (!topic || packet->qos > 1)
        return DATAGRAM_REFUSED;
    if (rules_allow_publishing(door->config, topic, packet->body, packet->retain))
        return DATAGRAM_ACCEPTED;
    if (!topic_is_internal(topic))
        witness_see(door->refusals, topic, packet->body.size);
    return DATAGRAM_REFUSED;
}

/* Without an id it goes at QoS 0. */
static void forward(upstream *broker, uint16_t id, const char *topic, const mqttsn_packet *packet)
{
    upstream_send(broker, &(mqtt_packet){.type = MQTT_PUBLISH,
                                         .id = id,
                                         .qos = id != 0,
                                         .retain = packet->retain,
                                         .topic = bytes_of_text(topic),
                                         .payload = packet->body});
}

/* The broker's packet id for the request with that fingerprint, or for an unused one; else 0. */
static uint16_t find_request(const session *client, uint64_t fingerprint)
{
    for (size_t i = 0; i < SESSION_MAX_REQUESTS; i++)
        if (client->requests[i].fingerprint == fingerprint)
            return (uint16_t)(i + 1);
    return 0;
}

static void await_broker(session *client, uint16_t id, const mqttsn_packet *request,
                         uint16_t topic_id)
{
    client->requests[id - 1] =
        (session_request){mqttsn_fingerprint(request),
                          {.type = request->type + 1, .topic_id = topic_id, .id = request->id}};
}

/* A sensor may well send the same plain reading again, even under the same id. That is taken for a
 * repeat only if it is marked as one, or follows so soon that the network made it. */
static bool is_repeat(const session *client, const mqttsn_packet *packet, uint64_t fingerprint)
{
    return mqttsn_recent_has(&client->published, fingerprint) &&
           (packet->duplicate || rules_is_sealed(packet->body) ||
            clock_steady_ms() < client->published_ms + ECHO_MS);
}

static void note_publication(session *client, const mqttsn_packet *packet)
{
    if (packet->id == client->published_id)
        uplink_forget(client); /* it uses one id for everything */
    client->published_id = packet->id;
    client->published_ms = clock_steady_ms();
}

datagram_result uplink_publish(session *client, const mqttsn_packet *packet)
{
    char short_name[3];
    const topic_entry *entry = packet->topic_kind == MQTTSN_NAMED
                                   ? topic_table_find_id(&client->topics, packet->topic_id)
                                   : NULL;
    const char *topic = entry ? entry->name : name_of_fixed_id(client->door, packet, short_name);
    datagram_result result = check_message(client->door, topic, packet);
    if (result != DATAGRAM_ACCEPTED)
        return turn_down(client, packet, topic ? MQTTSN_NOT_SUPPORTED : MQTTSN_INVALID_TOPIC,
                         result);

    uint64_t fingerprint = mqttsn_fingerprint(packet);
    if (find_request(client, fingerprint))
        return DATAGRAM_DUPLICATE;
    if (is_repeat(client, packet, fingerprint))
        return packet->qos ? turn_down(client, packet, MQTTSN_ACCEPTED, DATAGRAM_DUPLICATE)
                           : DATAGRAM_DUPLICATE;
    uint16_t id = packet->qos ? find_request(client, 0) : 0;
    if ((packet->qos && !id) || upstream_is_congested(client->broker))
        return turn_down(client, packet, MQTTSN_CONGESTION, DATAGRAM_CONGESTED);
    if (id) {
        note_publication(client, packet);
        await_broker(client, id, packet, packet->topic_id);
    } else if (rules_is_sealed(packet->body)) {
        mqttsn_recent_add(&client->published, fingerprint);
    }
    forward(client->broker, id, topic, packet);
    return DATAGRAM_ACCEPTED;
}

void uplink_forget(session *client)
{
    memset(&client->published, 0, sizeof client->published);
    client->last_subscription.fingerprint = 0;
}

static void on_anonymous_packet(void *context, const mqtt_packet *packet)
{
    if (packet->type == MQTT_CONNACK && packet->code != 0)
        gateway_report(context, "it refused the connection; check the login and the protocol");
}

static void on_anonymous_lost(void *context, const char *reason)
{
    ((gateway *)context)->anonymous = NULL;
    gateway_report(context, reason);
}

/* Section 6.8: QoS -1, which is never answered. */
datagram_result uplink_publish_anonymously(gateway *door, const mqttsn_packet *packet)
{
    char short_name[3];
    const char *topic = name_of_fixed_id(door, packet, short_name);
    datagram_result result = check_message(door, topic, packet);
    if (result != DATAGRAM_ACCEPTED)
        return result;
    if (!door->anonymous) {
        g_autofree char *client_id =
            g_strdup_printf("ferrule%08x%08x", g_random_int(), g_random_int());
        door->anonymous =
            upstream_open(door->route, client_id, true,
                          (upstream_handlers){on_anonymous_packet, on_anonymous_lost, door});
    }
    if (upstream_is_congested(door->anonymous))
        return DATAGRAM_CONGESTED;
    if (rules_is_sealed(packet->body)) {
        uint64_t fingerprint = mqttsn_fingerprint(packet);
        if (mqttsn_recent_has(&door->anonymous_frames, fingerprint))
            return DATAGRAM_DUPLICATE;
        mqttsn_recent_add(&door->anonymous_frames, fingerprint);
    }
    forward(door->anonymous, 0, topic, packet);
    return DATAGRAM_ACCEPTED;
}

/* Notes how the client names the topic, and returns the id that SUBACK carries (section 6.9). */
static uint16_t note_subscription(session *client, const char *filter, const mqttsn_packet *packet)
{
    if (g_str_has_prefix(filter, TOPIC_KEY_REPLY))
        client->confirms_keys = packet->qos > 0;
    if (packet->topic_kind == MQTTSN_SHORT || !topic_is_valid(filter))
        return 0;
    topic_entry *entry = topic_table_add(&client->topics, filter);
    entry->predefined_id = packet->topic_kind == MQTTSN_PREDEFINED ? packet->topic_id : 0;
    entry->known = !entry->predefined_id;
    return entry->known ? entry->id : entry->predefined_id;
}

datagram_result uplink_change_subscription(session *client, const mqttsn_packet *packet)
{
    char short_name[3];
    g_autofree char *name = rules_read_filter(packet->body);
    const char *filter = name ? name : name_of_fixed_id(client->door, packet, short_name);
    if (!filter || !rules_allow_filter(client->door->config, filter))
        return turn_down(client, packet,
                         filter || packet->body.size ? MQTTSN_NOT_SUPPORTED : MQTTSN_INVALID_TOPIC,
                         DATAGRAM_REFUSED);

    /* Passed on twice, a subscription would bring its retained messages twice. */
    uint64_t fingerprint = mqttsn_fingerprint(packet);
    bool is_answered = fingerprint == client->last_subscription.fingerprint;
    if (is_answered)
        session_send(client, &client->last_subscription.answer);
    if (is_answered || find_request(client, fingerprint))
        return DATAGRAM_DUPLICATE;
    uint16_t id = find_request(client, 0);
    if (!id || upstream_is_congested(client->broker))
        return turn_down(client, packet, MQTTSN_CONGESTION, DATAGRAM_CONGESTED);

    mqtt_type type = packet->type == MQTTSN_SUBSCRIBE ? MQTT_SUBSCRIBE : MQTT_UNSUBSCRIBE;
    uint8_t buffer[FERRULE_MAX_TOPIC + 3];
    bytes_writer list = BYTES_WRITER(buffer);
    mqtt_write_filter(&list, type, (mqtt_filter){bytes_of_text(filter), packet->qos > 0});
    await_broker(client, id, packet,
                 type == MQTT_SUBSCRIBE ? note_subscription(client, filter, packet) : 0);
    upstream_send(client->broker,
                  &(mqtt_packet){.type = type, .id = id, .payload = bytes_written(&list)});
    return DATAGRAM_ACCEPTED;
}

void uplink_answered(session *client, const mqtt_packet *answer)
{
    if (answer->id == 0 || answer->id > SESSION_MAX_REQUESTS ||
        !client->requests[answer->id - 1].fingerprint)
        return;
    session_request request = client->requests[answer->id - 1];
    client->requests[answer->id - 1].fingerprint = 0;
    uint8_t code = answer->payload.size ? answer->payload.data[0] : answer->code;
    bool accepted = code < FIRST_FAILURE_CODE;
    request.answer.code = accepted ? MQTTSN_ACCEPTED : MQTTSN_NOT_SUPPORTED;
    request.answer.qos = accepted && code > 0;
    if (answer->type != MQTT_PUBACK)
        client->last_subscription = request;
    else if (accepted)
        mqttsn_recent_add(&client->published, request.fingerprint);
    session_send(client, &request.answer);
}
