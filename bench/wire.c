#include "bench/wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "common/sdk/core/mqtt_packet.h"

enum { READ_BYTES = 256 * 1024 };

void wire_fail(const char *why)
{
    fprintf(stderr, "%s\n", why);
    exit(EXIT_FAILURE);
}

static void queue(wire *link, const mqtt_packet *packet)
{
    bytes_writer out = buffer_extend(link->out, mqtt_packet_room(packet));
    mqtt_packet_write(&out, MQTT_5, packet);
    buffer_keep(link->out, &out);
}

static uint16_t next_id(wire *link)
{
    link->unacknowledged++;
    return link->last_id = (uint16_t)(link->last_id % UINT16_MAX + 1);
}

static void await_acknowledgement(wire *link)
{
    while (link->unacknowledged)
        wire_exchange(link, 1000);
}

void wire_connect(wire *link, int port, const char *password)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    link->socket = socket(AF_INET, SOCK_STREAM, 0);
    link->out = g_byte_array_new();
    link->in = g_byte_array_new();
    setsockopt(link->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(link->socket, (struct sockaddr *)&address, sizeof address) != 0)
        wire_fail("cannot connect to the broker");
    queue(link, &(mqtt_packet){.type = MQTT_CONNECT,
                               .clean = true,
                               .username = bytes_of_text("member"),
                               .password = bytes_of_text(password)});
    link->unacknowledged++;
    await_acknowledgement(link);
}

void wire_subscribe(wire *link, const char *filter, int qos)
{
    uint8_t buffer[256];
    bytes_writer list = BYTES_WRITER(buffer);
    mqtt_write_filter(&list, MQTT_SUBSCRIBE, (mqtt_filter){bytes_of_text(filter), (uint8_t)qos});
    queue(link, &(mqtt_packet){
                    .type = MQTT_SUBSCRIBE, .id = next_id(link), .payload = bytes_written(&list)});
    await_acknowledgement(link);
}

void wire_publish(wire *link, const char *topic, bytes payload, int qos)
{
    queue(link, &(mqtt_packet){.type = MQTT_PUBLISH,
                               .id = qos ? next_id(link) : 0,
                               .qos = (uint8_t)qos,
                               .topic = bytes_of_text(topic),
                               .payload = payload});
}

static void handle(wire *link, const mqtt_head *head, bytes body)
{
    mqtt_packet packet;
    if (!mqtt_packet_parse(head, body, MQTT_5, &packet))
        wire_fail("the broker sent a malformed packet");
    if (packet.type == MQTT_CONNACK && packet.code != 0)
        wire_fail("the broker refused the password");
    if (packet.type != MQTT_PUBLISH) {
        link->unacknowledged--;
        return;
    }
    if (packet.qos)
        queue(link, &(mqtt_packet){.type = MQTT_PUBACK, .id = packet.id});
    link->on_message(link->context, packet.topic, packet.payload);
}

void wire_exchange(wire *link, int timeout_ms)
{
    if (link->out->len && write(link->socket, link->out->data, link->out->len) != link->out->len)
        wire_fail("lost the broker");
    g_byte_array_set_size(link->out, 0);
    if (poll(&(struct pollfd){link->socket, POLLIN, 0}, 1, timeout_ms) <= 0)
        return;
    bytes_writer room = buffer_extend(link->in, READ_BYTES);
    ssize_t got = read(link->socket, room.data, READ_BYTES);
    if (got <= 0)
        wire_fail("lost the broker");
    room.size = (size_t)got;
    buffer_keep(link->in, &room);

    bytes_reader reader = {.rest = bytes_of_array(link->in)};
    mqtt_head head;
    while (mqtt_head_read(reader.rest, &head) == MQTT_HEAD_READ &&
           head.size + head.body_size <= reader.rest.size) {
        bytes_read(&reader, head.size);
        handle(link, &head, bytes_read(&reader, head.body_size));
    }
    g_byte_array_remove_range(link->in, 0, link->in->len - (guint)reader.rest.size);
}
