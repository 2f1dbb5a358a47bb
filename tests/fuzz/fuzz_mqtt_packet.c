/* Whatever parses can be written, and parses again to the same message. */
#include <glib.h>

#include "common/sdk/core/mqtt_packet.h"

static bool parse(bytes wire, mqtt_version version, mqtt_packet *packet)
{
    mqtt_head head;
    return mqtt_head_read(wire, &head) == MQTT_HEAD_READ &&
           mqtt_packet_parse(&head, (bytes){wire.data + head.size, wire.size - head.size}, version,
                             packet);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (mqtt_version version = MQTT_3_1; version <= MQTT_5; version++) {
        mqtt_packet packet, again;
        if (!parse((bytes){data, size}, version, &packet))
            continue;
        bytes_reader properties = {.rest = packet.properties}, filters = {.rest = packet.payload};
        while (mqtt_next_property(&properties, &(mqtt_property){0}) ||
               mqtt_next_filter(&filters, packet.type, &(mqtt_filter){0}))
            continue;
        g_autofree uint8_t *room = g_malloc(mqtt_packet_room(&packet));
        bytes_writer out = {.data = room, .capacity = mqtt_packet_room(&packet)};
        mqtt_packet_write(&out, packet.version ? packet.version : version, &packet);
        if (out.failed || !parse(bytes_written(&out), version, &again) || again.id != packet.id ||
            again.code != packet.code || again.topic.size != packet.topic.size ||
            again.payload.size != packet.payload.size)
            abort();
    }
    return 0;
}
