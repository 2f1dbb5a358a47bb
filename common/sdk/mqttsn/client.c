#include "common/sdk/mqttsn/client.h"

/* Nothing else paces QoS 0, so after this much of it the client pings, and waits for the gateway to
 * catch up. A datagram takes more of a socket's buffer than its size. */
enum { BURST_BYTES = 64 * 1024, DATAGRAM_COST = 1024 };

static void transmit(const mqttsn_client *client, const mqttsn_packet *packet)
{
    client->handlers->send(client->context, packet);
}

static void ask(mqttsn_client *client, int64_t now_ms, const mqttsn_packet *request)
{
    client->request = *request;
    client->unconfirmed_bytes = 0;
    client->ping_due_ms = now_ms + client->ping_period_ms;
    mqttsn_retry_begin(&client->retry, now_ms);
    transmit(client, request);
}

static void finish(const mqttsn_client *client, mqttsn_code code)
{
    client->handlers->on_done(client->context, code);
}

void mqttsn_client_abandon(mqttsn_client *client)
{
    client->state = MQTTSN_OFFLINE;
    client->retry = (mqttsn_retry){0};
}

static void lose(mqttsn_client *client)
{
    mqttsn_client_abandon(client);
    client->handlers->on_lost(client->context);
}

void mqttsn_client_connect(mqttsn_client *client, int64_t now_ms, const mqttsn_login *login)
{
    client->state = MQTTSN_CONNECTING;
    memset(&client->received, 0, sizeof client->received);
    client->ping_period_ms = login->keep_alive_seconds * INT32_C(1000) / 3;
    client->message = login->will ? *login->will : (mqttsn_message){.topic = ""};
    ask(client, now_ms,
        &(mqttsn_packet){.type = MQTTSN_CONNECT,
                         .clean = login->clean,
                         .will = login->will != NULL,
                         .seconds = login->keep_alive_seconds,
                         .body = bytes_of_text(login->client_id)});
}

void mqttsn_client_leave(mqttsn_client *client, int64_t now_ms, uint16_t sleep_seconds)
{
    ask(client, now_ms, &(mqttsn_packet){.type = MQTTSN_DISCONNECT, .seconds = sleep_seconds});
}

static bool is_leaving(const mqttsn_client *client)
{
    return client->retry.tries && client->request.type == MQTTSN_DISCONNECT;
}

void mqttsn_client_subscribe(mqttsn_client *client, int64_t now_ms, const char *filter, int qos)
{
    ask(client, now_ms,
        &(mqttsn_packet){.type = MQTTSN_SUBSCRIBE,
                         .qos = qos,
                         .id = mqttsn_next_id(&client->last_id),
                         .body = bytes_of_text(filter)});
}

static void send_will_topic(mqttsn_client *client, int64_t now_ms, mqttsn_type type)
{
    const mqttsn_message *will = &client->message;
    ask(client, now_ms,
        &(mqttsn_packet){.type = type,
                         .qos = will->qos,
                         .retain = will->retain,
                         .body = bytes_of_text(will->topic)});
}

static void send_will_payload(mqttsn_client *client, int64_t now_ms, mqttsn_type type)
{
    ask(client, now_ms, &(mqttsn_packet){.type = type, .body = client->message.payload});
}

void mqttsn_client_change_will(mqttsn_client *client, int64_t now_ms, const mqttsn_message *will)
{
    client->message = *will;
    send_will_topic(client, now_ms, MQTTSN_WILLTOPICUPD);
}

static void register_topic(mqttsn_client *client, int64_t now_ms)
{
    client->has_registered = true;
    ask(client, now_ms,
        &(mqttsn_packet){.type = MQTTSN_REGISTER,
                         .id = mqttsn_next_id(&client->last_id),
                         .body = bytes_of_text(client->message.topic)});
}

static void send_message(mqttsn_client *client, int64_t now_ms, mqttsn_topic_kind kind,
                         uint16_t topic_id)
{
    const mqttsn_message *message = &client->message;
    mqttsn_packet packet = {.type = MQTTSN_PUBLISH,
                            .qos = message->qos,
                            .retain = message->retain,
                            .topic_kind = kind,
                            .topic_id = topic_id,
                            .body = message->payload};
    if (message->qos > 0) {
        packet.id = mqttsn_next_id(&client->last_id);
        ask(client, now_ms, &packet);
        return;
    }
    transmit(client, &packet);
    client->unconfirmed_bytes += DATAGRAM_COST + packet.body.size;
    if (client->unconfirmed_bytes >= BURST_BYTES && client->state == MQTTSN_ONLINE)
        ask(client, now_ms, &(mqttsn_packet){.type = MQTTSN_PINGREQ});
    finish(client, MQTTSN_ACCEPTED);
}

void mqttsn_client_publish(mqttsn_client *client, int64_t now_ms, const mqttsn_message *message)
{
    client->message = *message;
    client->has_registered = false;
    uint16_t short_id = mqttsn_short_id(message->topic),
             known_id = client->handlers->find_id(client->context, message->topic);
    if (message->predefined_id)
        send_message(client, now_ms, MQTTSN_PREDEFINED, message->predefined_id);
    else if (short_id)
        send_message(client, now_ms, MQTTSN_SHORT, short_id);
    else if (message->qos < 0)
        finish(client, MQTTSN_INVALID_TOPIC);
    else if (known_id)
        send_message(client, now_ms, MQTTSN_NAMED, known_id);
    else
        register_topic(client, now_ms);
}

/* Section 6.2: the gateway asks for the will's topic, and then its payload, before it accepts. */
static void continue_connecting(mqttsn_client *client, int64_t now_ms, const mqttsn_packet *packet)
{
    mqttsn_type sent = client->request.type;
    if (packet->type == MQTTSN_WILLTOPICREQ && sent != MQTTSN_WILLTOPIC) {
        send_will_topic(client, now_ms, MQTTSN_WILLTOPIC);
    } else if (packet->type == MQTTSN_WILLMSGREQ && sent != MQTTSN_WILLMSG) {
        send_will_payload(client, now_ms, MQTTSN_WILLMSG);
    } else if (packet->type == MQTTSN_CONNACK) {
        mqttsn_retry_answered(&client->retry, now_ms);
        client->state = packet->code == MQTTSN_ACCEPTED ? MQTTSN_ONLINE : MQTTSN_OFFLINE;
        finish(client, packet->code);
    }
}

/* Every other answer's type follows its request's. Congestion is treated as loss. */
static bool answers_request(const mqttsn_client *client, const mqttsn_packet *packet)
{
    return client->retry.tries && packet->type == client->request.type + 1 &&
           packet->id == client->request.id && packet->code != MQTTSN_CONGESTION;
}

static void take_answer(mqttsn_client *client, int64_t now_ms, const mqttsn_packet *answer)
{
    const mqttsn_packet *request = &client->request;
    bool accepted = answer->code == MQTTSN_ACCEPTED;
    mqttsn_retry_answered(&client->retry, now_ms);
    if (accepted && answer->topic_id && answer->type != MQTTSN_PUBACK)
        client->handlers->keep_topic(client->context, answer->topic_id, request->body);

    if (accepted && answer->type == MQTTSN_REGACK)
        send_message(client, now_ms, MQTTSN_NAMED, answer->topic_id);
    else if (accepted && answer->type == MQTTSN_WILLTOPICRESP)
        send_will_payload(client, now_ms, MQTTSN_WILLMSGUPD);
    else if (answer->type == MQTTSN_PUBACK && answer->code == MQTTSN_INVALID_TOPIC &&
             request->topic_kind == MQTTSN_NAMED && !client->has_registered)
        register_topic(client, now_ms);
    else if (answer->type != MQTTSN_PINGRESP)
        finish(client, answer->code);
}

static void acknowledge(const mqttsn_client *client, const mqttsn_packet *packet, mqttsn_code code)
{
    transmit(client, &(mqttsn_packet){.type = packet->type + 1,
                                      .topic_id = packet->topic_id,
                                      .id = packet->id,
                                      .code = (uint8_t)code});
}

static void take_message(mqttsn_client *client, const mqttsn_packet *packet)
{
    char short_name[3];
    mqttsn_message message = {
        .payload = packet->body, .qos = packet->qos, .retain = packet->retain};
    if (packet->topic_kind == MQTTSN_SHORT)
        message.topic = mqttsn_short_name(packet->topic_id, short_name);
    else if (packet->topic_kind == MQTTSN_NAMED)
        message.topic = client->handlers->find_topic(client->context, packet->topic_id);
    if (!message.topic) {
        acknowledge(client, packet, MQTTSN_INVALID_TOPIC);
        return;
    }
    /* No two sealed frames are alike, so a repeat is known at QoS 0 too. */
    uint64_t fingerprint = mqttsn_fingerprint(packet);
    bool taken = mqttsn_recent_has(&client->received, fingerprint);
    if (!taken && (taken = client->handlers->on_message(client->context, &message)))
        mqttsn_recent_add(&client->received, fingerprint);
    if (packet->qos > 0)
        acknowledge(client, packet, taken ? MQTTSN_ACCEPTED : MQTTSN_CONGESTION);
}

static void take_online(mqttsn_client *client, int64_t now_ms, const mqttsn_packet *packet)
{
    if (packet->type == MQTTSN_PUBACK && packet->code == MQTTSN_INVALID_TOPIC)
        client->handlers->keep_topic(client->context, packet->topic_id, (bytes){0});
    if (packet->type == MQTTSN_PUBLISH) {
        take_message(client, packet);
    } else if (packet->type == MQTTSN_REGISTER) {
        bool kept = client->handlers->keep_topic(client->context, packet->topic_id, packet->body);
        acknowledge(client, packet, kept ? MQTTSN_ACCEPTED : MQTTSN_NOT_SUPPORTED);
    } else if (packet->type == MQTTSN_PINGREQ) {
        acknowledge(client, packet, MQTTSN_ACCEPTED);
    } else if (answers_request(client, packet)) {
        take_answer(client, now_ms, packet);
    }
}

void mqttsn_client_receive(mqttsn_client *client, int64_t now_ms, bytes datagram)
{
    mqttsn_packet packet;
    if (client->state == MQTTSN_OFFLINE || !mqttsn_packet_parse(datagram, &packet))
        return;
    if (is_leaving(client)) {
        if (packet.type == MQTTSN_DISCONNECT) {
            mqttsn_client_abandon(client);
            finish(client, MQTTSN_ACCEPTED);
        }
    } else if (packet.type == MQTTSN_DISCONNECT) {
        lose(client);
    } else if (client->state == MQTTSN_CONNECTING) {
        continue_connecting(client, now_ms, &packet);
    } else {
        take_online(client, now_ms, &packet);
    }
}

int64_t mqttsn_client_due_ms(const mqttsn_client *client)
{
    if (client->state == MQTTSN_OFFLINE)
        return INT64_MAX;
    return client->retry.tries ? client->retry.due_ms : client->ping_due_ms;
}

void mqttsn_client_tick(mqttsn_client *client, int64_t now_ms)
{
    if (now_ms < mqttsn_client_due_ms(client))
        return;
    mqttsn_packet *request = &client->request;
    if (client->retry.tries == 0) {
        ask(client, now_ms, &(mqttsn_packet){.type = MQTTSN_PINGREQ});
    } else if (mqttsn_retry_again(&client->retry, now_ms)) {
        request->duplicate = request->type == MQTTSN_PUBLISH || request->type == MQTTSN_SUBSCRIBE;
        transmit(client, request);
    } else {
        lose(client);
    }
}
