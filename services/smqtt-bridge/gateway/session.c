/* The gateway keeps a client's will itself, and publishes it when the client is lost. Lodged with
 * the broker, it could not be changed, and would fire for every client when the gateway stopped. */
#include "services/smqtt-bridge/gateway/session.h"

enum {
    MAX_CLIENT_ID = 64, /* the specification says 23, and devices exceed it */
    MAX_CLOSING = 500,  /* connections to the broker, beyond one for each place */
    LOGIN_MS = 30 * 1000,
    REPEAT_MS = 5000, /* for this long the same CONNECT is a repeat, and not a restart */
};

static void on_closed(uv_handle_t *handle)
{
    g_free(handle->data);
}

static void clear_will(session *client)
{
    g_clear_pointer(&client->will.topic, g_free);
    g_byte_array_set_size(client->will.payload, 0);
}

static void leave_address(session *client)
{
    if (g_hash_table_lookup(client->door->by_address, &client->address) == client)
        g_hash_table_remove(client->door->by_address, &client->address);
}

void session_end(session *client, bool tell)
{
    if (tell)
        session_send(client, &(mqttsn_packet){.type = MQTTSN_DISCONNECT});
    leave_address(client);
    g_hash_table_remove(client->door->by_client_id, client->client_id);
    --*client->door->clients;
    upstream_close(client->broker);
    g_queue_clear_full(&client->deliveries, g_free);
    topic_table_clear(&client->topics);
    g_free(client->will.topic);
    g_byte_array_unref(client->will.payload);
    g_free(client->client_id);
    uv_close((uv_handle_t *)&client->timer, on_closed);
}

static bool is_logged_in(const session *client)
{
    return client->state >= SESSION_ACTIVE;
}

static void lose(session *client)
{
    const char *topic = client->will.topic;
    bytes payload = bytes_of_array(client->will.payload);
    if (is_logged_in(client) && topic &&
        rules_allow_publishing(client->door->config, topic, payload, client->will.retain))
        upstream_send(client->broker, &(mqtt_packet){.type = MQTT_PUBLISH,
                                                     .id = SESSION_MAX_REQUESTS + 1,
                                                     .qos = client->will.qos > 0,
                                                     .retain = client->will.retain,
                                                     .topic = bytes_of_text(topic),
                                                     .payload = payload});
    ++*client->door->lost;
    session_end(client, false);
}

static int64_t silence_deadline_ms(const session *client)
{
    return client->heard_ms + (is_logged_in(client) ? client->patience_ms : LOGIN_MS);
}

static void on_timer(uv_timer_t *handle);

static void set_timer(session *client)
{
    int64_t due_ms =
        MIN(silence_deadline_ms(client), client->retry.tries ? client->retry.due_ms : CLOCK_NEVER);
    uv_timer_start(&client->timer, on_timer, (uint64_t)MAX(due_ms - clock_steady_ms(), 1), 0);
}

static void on_timer(uv_timer_t *handle)
{
    session *client = handle->data;
    int64_t now_ms = clock_steady_ms();
    if (now_ms >= silence_deadline_ms(client) || !delivery_retry(client, now_ms))
        lose(client);
    else
        set_timer(client);
}

/* Section 7.2. With no keep-alive, a client that vanished would hold its place for ever. */
static void set_patience(session *client, uint16_t seconds)
{
    int64_t period_ms = (seconds ? seconds : UINT16_MAX) * INT64_C(1000);
    client->patience_ms = period_ms + (seconds > 60 ? period_ms / 10 : period_ms / 2);
}

static void answer(session *client, mqttsn_type type, mqttsn_code code)
{
    session_send(client, &(mqttsn_packet){.type = type, .code = (uint8_t)code});
}

/* Tells a client how its login stands. */
static void prompt(session *client)
{
    if (client->state == SESSION_WILL_TOPIC)
        answer(client, MQTTSN_WILLTOPICREQ, MQTTSN_ACCEPTED);
    else if (client->state == SESSION_WILL_PAYLOAD)
        answer(client, MQTTSN_WILLMSGREQ, MQTTSN_ACCEPTED);
    else if (client->state == SESSION_ACTIVE)
        answer(client, MQTTSN_CONNACK, MQTTSN_ACCEPTED);
}

static void advance_login(session *client, session_state state)
{
    client->state =
        state == SESSION_LINKING && client->broker_has_accepted ? SESSION_ACTIVE : state;
    client->login_ms = clock_steady_ms();
    prompt(client);
    delivery_continue(client);
}

/* What the broker's connection calls. */

static void on_broker_lost(void *context, const char *reason)
{
    session *client = context;
    client->broker = NULL;
    gateway_report(client->door, reason);
    if (!is_logged_in(client))
        answer(client, MQTTSN_CONNACK, MQTTSN_CONGESTION);
    session_end(client, is_logged_in(client));
}

static void on_broker_packet(void *context, const mqtt_packet *packet)
{
    session *client = context;
    if (packet->type == MQTT_CONNACK && packet->code != 0) {
        gateway_report(client->door, "it refused the connection; check the login and the protocol");
        answer(client, MQTTSN_CONNACK, MQTTSN_NOT_SUPPORTED);
        session_end(client, false);
        return;
    }
    if (packet->type == MQTT_CONNACK) {
        client->broker_has_accepted = true;
        if (client->state == SESSION_LINKING)
            advance_login(client, SESSION_LINKING);
    } else if (packet->type == MQTT_PUBLISH) {
        delivery_add(client, packet);
    } else {
        uplink_answered(client, packet);
    }
    set_timer(client);
}

/* The prefix keeps an MQTT-SN client from taking over an MQTT client's session. */
static session *session_new(gateway *door, const char *client_id, bool clean)
{
    g_autofree char *id_at_broker =
        g_strconcat(door->config->broker.client_id ? door->config->broker.client_id : "sn", "-",
                    client_id, NULL);
    session *client = g_new0(session, 1);
    client->door = door;
    client->client_id = g_strdup(client_id);
    client->will.payload = g_byte_array_new();
    client->broker = upstream_open(door->route, id_at_broker, clean,
                                   (upstream_handlers){on_broker_packet, on_broker_lost, client});
    topic_table_init(&client->topics);
    uv_timer_init(door->loop, &client->timer);
    client->timer.data = client;
    g_hash_table_insert(door->by_client_id, client->client_id, client);
    ++*door->clients;
    return client;
}

/* Whoever had the address keeps its session, and may yet wake or be found lost. */
static void move_to(session *client, const peer_address *address)
{
    leave_address(client);
    session *previous = g_hash_table_lookup(client->door->by_address, address);
    if (previous) {
        leave_address(previous);
        previous->address = (peer_address){.largest = {0}};
    }
    client->address = *address;
    g_hash_table_insert(client->door->by_address, &client->address, client);
}

static char *read_client_id(bytes text)
{
    return text.size <= MAX_CLIENT_ID ? rules_read_topic(text) : NULL;
}

static bool is_repeated_login(const session *client, const peer_address *from,
                              const mqttsn_packet *login)
{
    return g_hash_table_lookup(client->door->by_address, from) == client &&
           client->login == mqttsn_fingerprint(login) && client->clean == login->clean &&
           (client->state == SESSION_LINKING ||
            (client->state <= SESSION_ACTIVE && clock_steady_ms() < client->login_ms + REPEAT_MS));
}

/* A clean start takes a new connection while the old one is closing, and a client could do that
 * until the process had no descriptors left. */
static bool has_room(const gateway *door, const session *known, bool clean)
{
    uint32_t places = door->config->max_clients;
    if (known && !clean)
        return true;
    return (known || g_hash_table_size(door->by_client_id) < places) &&
           upstream_route_connections(door->route) < places + MAX_CLOSING;
}

datagram_result session_connect(gateway *door, const peer_address *from, const mqttsn_packet *login)
{
    g_autofree char *client_id = read_client_id(login->body);
    session *client = client_id ? g_hash_table_lookup(door->by_client_id, client_id) : NULL;
    if (client && is_repeated_login(client, from, login)) {
        uplink_forget(client);
        prompt(client);
        return DATAGRAM_DUPLICATE;
    }
    if (!client_id || !has_room(door, client, login->clean)) {
        gateway_send(
            door, from,
            &(mqttsn_packet){.type = MQTTSN_CONNACK,
                             .code = client_id ? MQTTSN_CONGESTION : MQTTSN_NOT_SUPPORTED});
        return client_id ? DATAGRAM_CONGESTED : DATAGRAM_REFUSED;
    }
    if (client && login->clean)
        session_end(g_steal_pointer(&client), false);
    if (!client)
        client = session_new(door, client_id, login->clean);

    move_to(client, from);
    client->login = mqttsn_fingerprint(login);
    client->clean = login->clean;
    client->heard_ms = clock_steady_ms();
    client->retry.tries = 0;
    set_patience(client, login->seconds);
    topic_table_mark_unknown(&client->topics);
    uplink_forget(client);
    advance_login(client, login->will ? SESSION_WILL_TOPIC : SESSION_LINKING);
    set_timer(client);
    return DATAGRAM_ACCEPTED;
}

session *session_find_sleeper(gateway *door, const peer_address *from, bytes client_id)
{
    g_autofree char *name = read_client_id(client_id);
    session *client = name ? g_hash_table_lookup(door->by_client_id, name) : NULL;
    if (!client || client->state < SESSION_ASLEEP)
        return NULL;
    move_to(client, from);
    return client;
}

/* An empty topic takes the will away. */
static mqttsn_code take_will_topic(session *client, const mqttsn_packet *packet)
{
    g_autofree char *topic = rules_read_topic(packet->body);
    if (packet->body.size && !(topic && rules_allow_filter(client->door->config, topic)))
        return MQTTSN_NOT_SUPPORTED;
    if (!topic)
        clear_will(client);
    g_free(client->will.topic);
    client->will.topic = g_steal_pointer(&topic);
    client->will.qos = packet->qos;
    client->will.retain = packet->retain;
    return MQTTSN_ACCEPTED;
}

static mqttsn_code take_will_payload(session *client, const mqttsn_packet *packet)
{
    const gateway_config *config = client->door->config;
    if (!client->will.topic || packet->body.size > config->max_payload ||
        !rules_allow_publishing(config, client->will.topic, packet->body, client->will.retain))
        return MQTTSN_NOT_SUPPORTED;
    buffer_append(g_byte_array_set_size(client->will.payload, 0), packet->body);
    return MQTTSN_ACCEPTED;
}

/* Section 6.2. A step that is repeated, or comes too soon, gets the present prompt again. */
static datagram_result continue_login(session *client, const mqttsn_packet *packet)
{
    bool is_topic = packet->type == MQTTSN_WILLTOPIC;
    if (client->state != (is_topic ? SESSION_WILL_TOPIC : SESSION_WILL_PAYLOAD)) {
        prompt(client);
        return DATAGRAM_DUPLICATE;
    }
    mqttsn_code code = (is_topic ? take_will_topic : take_will_payload)(client, packet);
    if (code != MQTTSN_ACCEPTED) {
        answer(client, MQTTSN_CONNACK, code);
        return DATAGRAM_REFUSED;
    }
    advance_login(client, is_topic && client->will.topic ? SESSION_WILL_PAYLOAD : SESSION_LINKING);
    return DATAGRAM_ACCEPTED;
}

static datagram_result update_will(session *client, const mqttsn_packet *packet)
{
    mqttsn_code code =
        (packet->type == MQTTSN_WILLTOPICUPD ? take_will_topic : take_will_payload)(client, packet);
    answer(client, packet->type + 1, code);
    return code == MQTTSN_ACCEPTED ? DATAGRAM_ACCEPTED : DATAGRAM_REFUSED;
}

/* Section 6.14. A sleeper that pings is sent what waits for it, and then the answer. */
static datagram_result take_ping(session *client)
{
    if (client->state == SESSION_ACTIVE) {
        answer(client, MQTTSN_PINGRESP, MQTTSN_ACCEPTED);
    } else {
        client->state = SESSION_AWAKE;
        delivery_continue(client);
    }
    return DATAGRAM_ACCEPTED;
}

static datagram_result fall_asleep(session *client, uint16_t seconds)
{
    client->state = SESSION_ASLEEP;
    client->retry.tries = 0;
    set_patience(client, seconds);
    answer(client, MQTTSN_DISCONNECT, MQTTSN_ACCEPTED);
    return DATAGRAM_ACCEPTED;
}

static datagram_result dispatch(session *client, const mqttsn_packet *packet)
{
    if (packet->type == MQTTSN_WILLTOPIC || packet->type == MQTTSN_WILLMSG)
        return continue_login(client, packet);
    if (!is_logged_in(client))
        return DATAGRAM_UNEXPECTED;
    switch (packet->type) {
    case MQTTSN_REGISTER:
        return uplink_register(client, packet);
    case MQTTSN_PUBLISH:
        return uplink_publish(client, packet);
    case MQTTSN_SUBSCRIBE:
    case MQTTSN_UNSUBSCRIBE:
        return uplink_change_subscription(client, packet);
    case MQTTSN_REGACK:
    case MQTTSN_PUBACK:
        return delivery_acknowledged(client, packet);
    case MQTTSN_WILLTOPICUPD:
    case MQTTSN_WILLMSGUPD:
        return update_will(client, packet);
    case MQTTSN_PINGREQ:
        return take_ping(client);
    case MQTTSN_DISCONNECT:
        return fall_asleep(client, packet->seconds);
    default:
        return DATAGRAM_UNEXPECTED;
    }
}

datagram_result session_receive(session *client, const mqttsn_packet *packet)
{
    if (packet->type == MQTTSN_DISCONNECT && packet->seconds == 0) {
        session_end(client, true);
        return DATAGRAM_ACCEPTED;
    }
    client->heard_ms = clock_steady_ms();
    datagram_result result = dispatch(client, packet);
    set_timer(client);
    return result;
}
