/* The input is read as a frame of each kind, and then as the segments of one connection: each a
 * length, a direction and flags, a step in the sequence, and data. Last, it is edits
 * to a whole file. */
#include <pcap/dlt.h>

#include "services/anomalyd/traffic/capture/conversation.h"
#include "tests/fuzz/splice.h"

static void on_packet(void *context, const capture_event *event)
{
    g_assert(event->size >= event->packet.payload.size && *event->broker);
    *(size_t *)context += strlen(event->client) + (event->topic ? strlen(event->topic) : 0);
}

/* A pcap of raw IP, with a CONNECT of MQTT 5 and then a PUBLISH that sets an alias. */
static void read_file(bytes_reader edits, const capture_options *options)
{
#define FRAME(sequence)                                                                            \
    "\1\0\0\0\0\0\0\0\x38\0\0\0\x38\0\0\0"                                                         \
    "\x45\0\0\x38\0\0\x40\0\x40\6\0\0\xc6\x12\0\2\xc6\x12\0\1"                                     \
    "\xc0\0\7\x5b\0\0\0" sequence "\0\0\0\0\x50\x18\xff\xff\0\0\0\0"
    static const uint8_t sample[] =
        "\xd4\xc3\xb2\xa1\2\0\4\0\0\0\0\0\0\0\0\0\xff\xff\0\0\x65\0\0\0" //
        FRAME("\0") "\x10\x0e\0\4MQTT\5\2\0\0\0\0\1z"                    //
        FRAME("\x10") "\x30\x0e\0\3x/y\3\x23\0\1hello";
    g_auto(spliced) file = splice_sample((bytes){sample, sizeof sample - 1}, &edits);
    capture_summary summary = {0};
    FILE *stream = file.size ? fmemopen(file.data, file.size, "r") : NULL;
    if (stream && capture_read_stream(stream, "in", options, &summary, NULL))
        g_strfreev(capture_caveats(&summary));
    g_assert(summary.packets == 2 || splice_changed(file, (bytes){sample, sizeof sample - 1}));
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
        conversation_add(talk,
                         &(tcp_segment){ends[side], ends[!side], next[side], flags & 23, some,
                                        flags & 32, next[!side]},
                         (int64_t)(size - input.rest.size) * 50000);
        next[side] += length;
    }
    conversation_end(talk);
    read_file((bytes_reader){.rest = {data, size}}, &options);
    return 0;
}
