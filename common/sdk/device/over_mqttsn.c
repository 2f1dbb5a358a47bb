/* MQTT-SN, by the client that libferrule uses. A send-only device never connects: it publishes at
 * QoS -1. */
#include "common/sdk/device/device.h"

static void send_packet(void *context, const mqttsn_packet *packet)
{
    uint8_t buffer[DEVICE_MAX_FRAME + MQTTSN_MAX_OVERHEAD];
    bytes_writer out = BYTES_WRITER(buffer);
    mqttsn_packet_write(&out, packet);
    device_link_send(context, &out);
}

static uint16_t find_id(void *context, const char *topic)
{
    const device *self = context;
    size_t number = device_find_topic(self, bytes_of_text(topic));
    return number == DEVICE_NO_TOPIC ? 0 : self->link.sn.ids[number];
}

static size_t topic_with_id(const device *self, uint16_t id)
{
    size_t number = 0;
    while (number < DEVICE_NO_TOPIC && (id == 0 || self->link.sn.ids[number] != id))
        number++;
    return number;
}

static const char *find_topic(void *context, uint16_t id)
{
    size_t number = topic_with_id(context, id);
    return number == DEVICE_NO_TOPIC ? NULL : device_topic_name(context, number);
}

static bool keep_topic(void *context, uint16_t id, bytes topic)
{
    device *self = context;
    size_t old = topic_with_id(self, id), number = device_find_topic(self, topic);
    if (old != DEVICE_NO_TOPIC)
        self->link.sn.ids[old] = 0;
    if (number != DEVICE_NO_TOPIC)
        self->link.sn.ids[number] = id;
    return number != DEVICE_NO_TOPIC;
}

/* Where a frame can be left with the gateway, it is not refused for want of room. */
static bool on_message(void *context, const mqttsn_message *message)
{
    if (message->qos > 0 && !topic_is_internal(message->topic) &&
        device_inbox_is_full(context, message->payload))
        return false;
    device_link_take(context, bytes_of_text(message->topic), message->payload, message->retain);
    return true;
}

static void on_done(void *context, mqttsn_code code)
{
    device_link_done(context, code == MQTTSN_ACCEPTED);
}

static void on_lost(void *context)
{
    device_link_fail(context);
}

static bool is_send_only(const device *self)
{
    return self->who.kind == DEVICE_SEND_ONLY;
}

static void begin_connecting(device *self)
{
    static const mqttsn_handlers handlers = {send_packet, find_id, find_topic, keep_topic,
                                             on_message,  on_done, on_lost};
    device_link *link = &self->link;
    memset(&link->sn, 0, sizeof link->sn);
    link->sn.client.handlers = &handlers;
    link->sn.client.context = self;
    if (is_send_only(self))
        device_link_done(self, true);
    else
        mqttsn_client_connect(&link->sn.client, self->now_ms,
                              &(mqttsn_login){.client_id = link->client_id,
                                              .keep_alive_seconds = DEVICE_KEEP_ALIVE_SECONDS,
                                              .clean = !link->has_slept});
}

static void subscribe(device *self, const char *topic, int qos)
{
    mqttsn_client_subscribe(&self->link.sn.client, self->now_ms, topic, qos);
}

static void publish(device *self, const mqttsn_message *message)
{
    mqttsn_message copy = *message;
    copy.qos = is_send_only(self) ? -1 : copy.qos;
    mqttsn_client_publish(&self->link.sn.client, self->now_ms, &copy);
}

static void leave(device *self, uint16_t sleep_seconds)
{
    if (is_send_only(self))
        device_link_done(self, true);
    else
        mqttsn_client_leave(&self->link.sn.client, self->now_ms, sleep_seconds);
}

static bool is_idle(const device *self)
{
    return is_send_only(self) || mqttsn_client_is_idle(&self->link.sn.client);
}

/* A datagram that filled the buffer was cut short. With its length corrected it is acknowledged and
 * refused, where it would otherwise be sent again and again. */
static bool poll(device *self, bool may_read)
{
    device_link *link = &self->link;
    size_t size = may_read ? device_link_receive(self, link->received, sizeof link->received) : 0;
    if (size == sizeof link->received)
        bytes_write_number(&(bytes_writer){.data = link->received + 1, .capacity = 2}, size, 2);
    if (size)
        mqttsn_client_receive(&link->sn.client, self->now_ms, (bytes){link->received, size});
    mqttsn_client_tick(&link->sn.client, self->now_ms);
    return size > 0;
}

const ferrule_device_protocol ferrule_device_mqtt_sn = {begin_connecting, subscribe, publish, leave,
                                                        is_idle,          poll};
