/* The input is read as a frame of each kind, and then as the segments of one connection: each a
 * length, a direction and flags, a step in the sequence, and data. */
#include <pcap/dlt.h>

#include "services/anomalyd/traffic/capture/conversation.h"

static void on_packet(void *context, const capture_event *event)
{
    g_assert(event->size >= event->packet.payload.size && *event->broker);
    *(size_t *)context += strlen(event->client) + (event->topic ? strlen(event->topic) : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int links[] = {DLT_EN10MB, DLT_RAW, DLT_LINUX_SLL2};
    tcp_segment segment;
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
        if (segment_parse(links[i], (bytes){data, size}, &segment) == SEGMENT_TCP)
            g_assert(segment.data.size <= size && *tcp_end_format(&segment.to).text);

    const tcp_end ends[2] = {{.port = 50000}, {.port = size % 4 ? CAPTURE_MQTT_PORT : 4000}};
    uint32_t next[2] = {0};
    capture_summary summary = {0};
    const capture_options options = {.on_packet = on_packet, .context = &(size_t){0}};
    conversation *talk =
        conversation_new(&options, &summary, &(tcp_segment){.from = ends[0], .to = ends[1]});
    for (bytes_reader input = {.rest = {data, size}}; input.rest.size && !input.failed;) {
        uint8_t length = bytes_read_u8(&input), flags = bytes_read_u8(&input), side = flags >> 7;
        next[side] += flags & 64 ? (uint32_t)(int8_t)bytes_read_u8(&input) : 0;
        bytes some = bytes_read(&input, MIN(length, input.rest.size));
        conversation_add(
            talk, &(tcp_segment){ends[side], ends[!side], next[side], flags & 7, some, flags & 32},
            (int64_t)(size - input.rest.size) * 50000);
        next[side] += length;
    }
    conversation_end(talk);
    return 0;
}
