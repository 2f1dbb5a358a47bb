#include "bench/wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    CONNECT = 1,
    CONNACK,
    PUBLISH,
    PUBACK,
    SUBSCRIBE = 8,
    SUBACK,
    READ_BYTES = 256 * 1024,
    MAX_HEAD = 5
};

void wire_fail(const char *why)
{
    fprintf(stderr, "%s\n", why);
    exit(EXIT_FAILURE);
}

static bytes_writer begin_packet(wire *link, unsigned first_byte, size_t size)
{
    bytes_writer packet = buffer_extend(link->out, MAX_HEAD + size);
    bytes_write_number(&packet, first_byte, 1);
    do
        bytes_write_number(&packet, (size & 127) | (size > 127 ? 128 : 0), 1);
    while (size >>= 7);
    return packet;
}

static void write_id(wire *link, bytes_writer *packet)
{
    link->last_id = (uint16_t)(link->last_id % UINT16_MAX + 1);
    link->unacknowledged++;
    bytes_write_number(packet, link->last_id, 2);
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
    /* A clean start, with a password, no keep-alive, no properties, no client id, and a user. */
    static const char start[] = "\0\4MQTT\5\xC2\0\0\0\0\0\0\6member";
    bytes_writer packet = begin_packet(link, CONNECT << 4, sizeof start - 1 + 2 + strlen(password));
    bytes_write(&packet, start, sizeof start - 1);
    bytes_write_sized(&packet, bytes_of_text(password), 2);
    buffer_keep(link->out, &packet);
    link->unacknowledged++;
    await_acknowledgement(link);
}

void wire_subscribe(wire *link, const char *filter, int qos)
{
    bytes_writer packet = begin_packet(link, SUBSCRIBE << 4 | 2, strlen(filter) + 6);
    write_id(link, &packet);
    bytes_write_number(&packet, 0, 1);
    bytes_write_sized(&packet, bytes_of_text(filter), 2);
    bytes_write_number(&packet, (unsigned)qos, 1);
    buffer_keep(link->out, &packet);
    await_acknowledgement(link);
}

void wire_publish(wire *link, const char *topic, bytes payload, int qos)
{
    bytes_writer packet = begin_packet(link, PUBLISH << 4 | (unsigned)qos << 1,
                                       strlen(topic) + (qos ? 5 : 3) + payload.size);
    bytes_write_sized(&packet, bytes_of_text(topic), 2);
    if (qos)
        write_id(link, &packet);
    bytes_write_number(&packet, 0, 1);
    bytes_write(&packet, payload.data, payload.size);
    buffer_keep(link->out, &packet);
}

static size_t read_length(bytes_reader *reader)
{
    size_t length = 0;
    for (unsigned shift = 0, next = 128; next & 128 && shift < 28; shift += 7)
        length |= (size_t)((next = bytes_read_u8(reader)) & 127) << shift;
    return length;
}

static void handle(wire *link, uint8_t first_byte, bytes body)
{
    bytes_reader reader = {.rest = body};
    if (first_byte >> 4 == CONNACK && body.data[1] != 0)
        wire_fail("the broker refused the password");
    if (first_byte >> 4 != PUBLISH) {
        link->unacknowledged--;
        return;
    }
    bytes topic = bytes_read_sized(&reader, 2);
    if (first_byte & 6) {
        bytes_writer packet = begin_packet(link, PUBACK << 4, 2);
        bytes_write_number(&packet, bytes_read_number(&reader, 2), 2);
        buffer_keep(link->out, &packet);
    }
    bytes_read(&reader, read_length(&reader));
    link->on_message(link->context, topic, reader.rest);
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
    size_t left = reader.rest.size;
    while (left) {
        uint8_t first_byte = bytes_read_u8(&reader);
        bytes body = bytes_read(&reader, read_length(&reader));
        if (reader.failed)
            break;
        handle(link, first_byte, body);
        left = reader.rest.size;
    }
    g_byte_array_remove_range(link->in, 0, link->in->len - (guint)left);
}
