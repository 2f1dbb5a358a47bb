/* The input is datagrams, split at 0xff, for a client that is kept busy. One that starts with 0 is
 * given its true length. Whatever parses can be written, and parses again to the same. */
#include <stdlib.h>

#include "common/sdk/mqttsn/client.h"

static void check_round_trip(void *context, const mqttsn_packet *packet)
{
    static uint8_t buffer[UINT16_MAX];
    bytes_writer out = BYTES_WRITER(buffer);
    mqttsn_packet again;
    mqttsn_packet_write(&out, packet);
    if (out.failed || !mqttsn_packet_parse(bytes_written(&out), &again) ||
        again.type != packet->type || again.body.size != packet->body.size)
        abort();
}

static uint16_t find_id(void *context, const char *topic)
{
    return 0;
}

static const char *find_topic(void *context, uint16_t id)
{
    return id % 2 ? "odd" : NULL;
}

static bool keep_topic(void *context, uint16_t id, bytes topic)
{
    return topic.size % 2;
}

static bool on_message(void *context, const mqttsn_message *message)
{
    return strlen(message->topic) % 2;
}

static void on_done(void *context, mqttsn_code code)
{
}

static void on_lost(void *context)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const mqttsn_handlers handlers = {check_round_trip, find_id, find_topic, keep_topic,
                                             on_message,       on_done, on_lost};
    const mqttsn_message message = {.topic = "line/oven", .qos = 1};
    mqttsn_client client = {.handlers = &handlers};
    for (size_t start = 0, length; start < size; start += length + 1) {
        const uint8_t *end = memchr(data + start, 0xff, size - start);
        length = end ? (size_t)(end - data) - start : size - start;
        int64_t now_ms = 100 * (int64_t)start;
        if (client.state == MQTTSN_CONNECTING && size % 2)
            mqttsn_client_receive(&client, now_ms, (bytes){(const uint8_t *)"\3\5\0", 3});
        else if (client.state == MQTTSN_OFFLINE)
            mqttsn_client_connect(&client, now_ms, &(mqttsn_login){"id", 30, true, &message});
        else if (mqttsn_client_is_idle(&client) && length % 3 == 0)
            mqttsn_client_subscribe(&client, now_ms, "line/#", 1);
        else if (mqttsn_client_is_idle(&client))
            (length % 2 ? mqttsn_client_publish : mqttsn_client_change_will)(&client, now_ms,
                                                                             &message);
        uint8_t *datagram = memcpy(malloc(length + !length), data + start, length);
        if (length && datagram[0] == 0)
            datagram[0] = (uint8_t)length;
        mqttsn_packet packet;
        if (mqttsn_packet_parse((bytes){datagram, length}, &packet))
            check_round_trip(NULL, &packet);
        mqttsn_client_receive(&client, now_ms, (bytes){datagram, length});
        free(datagram);
        mqttsn_client_tick(&client, now_ms);
    }
    return 0;
}
