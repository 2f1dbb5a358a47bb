/* MQTT 3.1.1 in a clean session, with one request outstanding. */
#include "common/sdk/core/mqtt_packet.h"
#include "common/sdk/device/device.h"

enum {
    ANSWER_MS = 20 * 1000,
    PING_MS = DEVICE_KEEP_ALIVE_SECONDS * 1000 / 3,
    FIRST_FAILURE_CODE = 0x80
};

/* Not inlined, so that the buffer is on the stack only while it is needed. */
__attribute__((noinline)) static void transmit(device *self, const mqtt_packet *packet)
{
    uint8_t buffer[DEVICE_MAX_PACKET];
    bytes_writer out = BYTES_WRITER(buffer);
    mqtt_packet_write(&out, MQTT_3_1_1, packet);
    device_link_send(self, &out);
}

/* The type of each answer follows its request's. */
static void ask(device *self, mqtt_packet *request)
{
    request->id = mqttsn_next_id(&self->link.tcp.last_id);
    self->link.tcp.awaited = (uint8_t)(request->type + 1);
    self->link.tcp.due_ms = self->now_ms + ANSWER_MS;
    transmit(self, request);
}

static void begin_connecting(device *self)
{
    const ferrule_device_options *options = self->options;
    self->link.tcp.size = self->link.tcp.to_skip = 0;
    ask(self, &(mqtt_packet){.type = MQTT_CONNECT,
                             .clean = true,
                             .keep_alive_seconds = DEVICE_KEEP_ALIVE_SECONDS,
                             .client_id = bytes_of_text(self->link.client_id),
                             .username = bytes_of_optional_text(options->username),
                             .password = bytes_of_optional_text(options->password)});
}

static void subscribe(device *self, const char *topic, int qos)
{
    uint8_t buffer[FERRULE_DEVICE_MAX_TOPIC + 3];
    bytes_writer list = BYTES_WRITER(buffer);
    mqtt_write_filter(&list, MQTT_SUBSCRIBE, (mqtt_filter){bytes_of_text(topic), (uint8_t)qos});
    ask(self, &(mqtt_packet){.type = MQTT_SUBSCRIBE, .payload = bytes_written(&list)});
}

static void publish(device *self, const mqttsn_message *message)
{
    mqtt_packet packet = {.type = MQTT_PUBLISH,
                          .qos = (uint8_t)message->qos,
                          .retain = message->retain,
                          .topic = bytes_of_text(message->topic),
                          .payload = message->payload};
    if (packet.qos) {
        ask(self, &packet);
    } else {
        transmit(self, &packet);
        device_link_done(self, true);
    }
}

static void leave(device *self, uint16_t sleep_seconds)
{
    (void)sleep_seconds;
    transmit(self, &(mqtt_packet){.type = MQTT_DISCONNECT});
    device_link_done(self, true);
}

static bool is_idle(const device *self)
{
    return self->link.tcp.awaited == 0;
}

static void take(device *self, mqtt_packet *packet)
{
    if (packet->type == MQTT_PUBLISH) {
        device_link_take(self, packet->topic, packet->payload, packet->retain);
        packet->type = MQTT_PUBACK;
        if (packet->qos)
            transmit(self, packet);
    } else if (packet->type == self->link.tcp.awaited) {
        self->link.tcp.awaited = 0;
        self->link.tcp.due_ms = self->now_ms + PING_MS;
        if (packet->type != MQTT_PINGRESP)
            device_link_done(self, packet->payload.size
                                       ? packet->payload.data[0] < FIRST_FAILURE_CODE
                                       : packet->code == 0);
    }
}

/* Returns how many bytes it is done with. A packet that overfills the buffer is taken cut short,
 * so that it is acknowledged and refused. */
static size_t take_first(device *self)
{
    device_link *link = &self->link;
    size_t size = link->tcp.size;
    mqtt_head head;
    mqtt_packet packet;
    mqtt_head_result result = mqtt_head_read((bytes){link->received, size}, &head);
    size_t whole = head.size + head.body_size, kept = whole < size ? whole : size;
    if (result == MQTT_HEAD_INCOMPLETE ||
        (result == MQTT_HEAD_READ && whole > size && size < sizeof link->received))
        return 0;
    if (result == MQTT_HEAD_READ &&
        mqtt_packet_parse(&head, (bytes){link->received + head.size, kept - head.size}, MQTT_3_1_1,
                          &packet))
        take(self, &packet);
    else
        device_link_fail(self);
    return whole;
}

static bool read_a_packet(device *self)
{
    device_link *link = &self->link;
    size_t *size = &link->tcp.size, *to_skip = &link->tcp.to_skip;
    if (*size < sizeof link->received)
        *size += device_link_receive(self, link->received + *size, sizeof link->received - *size);
    if (*to_skip == 0)
        *to_skip = take_first(self);
    size_t skipped = *to_skip < *size ? *to_skip : *size;
    *to_skip -= skipped;
    *size -= skipped;
    memmove(link->received, link->received + skipped, *size);
    return skipped > 0;
}

static bool poll(device *self, bool may_read)
{
    bool has_read = may_read && read_a_packet(self);
    if (self->now_ms >= self->link.tcp.due_ms && !is_idle(self))
        device_link_fail(self);
    else if (self->now_ms >= self->link.tcp.due_ms)
        ask(self, &(mqtt_packet){.type = MQTT_PINGREQ});
    return has_read;
}

const ferrule_device_protocol ferrule_device_mqtt = {begin_connecting, subscribe, publish, leave,
                                                     is_idle,          poll};
