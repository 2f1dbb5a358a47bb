#include "services/anomalyd/sim/tap.h"

#include <pcap/pcap.h>

#include "common/sdk/member/file.h"
#include "services/anomalyd/traffic/capture/capture.h"
#include "services/anomalyd/traffic/capture/segment.h"

enum {
    ETHERNET_SIZE = 14,
    IP_SIZE = 20,
    TCP_SIZE = 20,
    MAX_SEGMENT = 1460,
    WINDOW = 65535,
    SNAPSHOT_LENGTH = 1 << 18, /* tcpdump's; libpcap reads no merged file in which it differs */
    CLIENT_PORT = 49152,
    BUFFER_BYTES = 1 << 20,
};

static const uint32_t BROKER_ADDRESS = 198u << 24 | 18 << 16 | 1;

struct sim_tap {
    char *path;
    pcap_t *format;
    pcap_dumper_t *file;
    uint64_t frames;
    char buffer[BUFFER_BYTES];
};

sim_tap *sim_tap_new(const char *path, ferrule_error *error)
{
    FILE *stream = fopen(path, "wbe");
    if (!stream) {
        file_fail(error, "write", path);
        return NULL;
    }
    sim_tap *tap = g_new0(sim_tap, 1);
    setvbuf(stream, tap->buffer, _IOFBF, sizeof tap->buffer);
    tap->path = g_strdup(path);
    tap->format = pcap_open_dead(DLT_EN10MB, SNAPSHOT_LENGTH);
    tap->file = pcap_dump_fopen(tap->format, stream); /* its header only reaches the buffer */
    return tap;
}

void sim_tap_free(sim_tap *tap)
{
    pcap_dump_close(tap->file);
    pcap_close(tap->format);
    g_free(tap->path);
    g_free(tap);
}

bool sim_tap_flush(sim_tap *tap, ferrule_error *error)
{
    return (pcap_dump_flush(tap->file) == 0 && !ferror(pcap_dump_file(tap->file))) ||
           file_fail(error, "write", tap->path);
}

/* RFC 1071: stores the checksum of `covered` and `extra` at `field`, which is zero until then. */
static void set_checksum(uint8_t *field, bytes covered, uint64_t extra)
{
    uint64_t sum = extra;
    bytes_reader words = {.rest = covered};
    while (words.rest.size >= 4)
        sum += bytes_read_u32(&words);
    for (unsigned shift = 24; words.rest.size; shift -= 8)
        sum += (uint64_t)bytes_read_u8(&words) << shift;
    while (sum >> 16)
        sum = (sum & 0xFFFF) + (sum >> 16);
    bytes_write_number(&(bytes_writer){.data = field, .capacity = 2}, ~sum, 2);
}

static void write_segment(sim_tap *tap, tap_link *link, bool from_client, uint8_t flags, bytes data,
                          int64_t time_us)
{
    enum { LOCAL_MAC = 0x0200, IPV4 = 0x0800, DO_NOT_FRAGMENT = 0x4000, TTL_AND_TCP = 64 << 8 | 6 };
    const uint64_t addresses[2] = {BROKER_ADDRESS, BROKER_ADDRESS + 1 + link->number};
    const uint64_t ports[2] = {CAPTURE_MQTT_PORT, CLIENT_PORT};
    bool from = from_client, to = !from_client;
    size_t tcp_size = TCP_SIZE + data.size;
    const struct {
        uint64_t value;
        size_t width;
    } fields[] = {
        {(uint64_t)LOCAL_MAC << 32 | addresses[to], 6},
        {(uint64_t)LOCAL_MAC << 32 | addresses[from], 6},
        {IPV4, 2},
        {0x4500, 2}, /* version 4, with no options */
        {IP_SIZE + tcp_size, 2},
        {DO_NOT_FRAGMENT, 4},
        {TTL_AND_TCP << 16, 4},
        {addresses[from] << 32 | addresses[to], 8},
        {ports[from] << 16 | ports[to], 4},
        {link->next[from], 4},
        {flags & TCP_ACK ? link->next[to] : 0, 4},
        {TCP_SIZE / 4 << 12 | flags, 2},
        {(uint64_t)WINDOW << 32, 6},
    };
    uint8_t frame[ETHERNET_SIZE + IP_SIZE + TCP_SIZE + MAX_SEGMENT];
    uint8_t *ip = frame + ETHERNET_SIZE, *tcp = ip + IP_SIZE;
    bytes_writer out = BYTES_WRITER(frame);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        bytes_write_number(&out, fields[i].value, fields[i].width);
    bytes_write(&out, data.data, data.size);
    set_checksum(ip + 10, (bytes){ip, IP_SIZE}, 0);
    set_checksum(tcp + 16, (bytes){tcp, tcp_size},
                 addresses[0] + addresses[1] + IPPROTO_TCP + tcp_size);

    const struct pcap_pkthdr header = {{time_us / G_USEC_PER_SEC, time_us % G_USEC_PER_SEC},
                                       (uint32_t)out.size,
                                       (uint32_t)out.size};
    pcap_dump((u_char *)tap->file, &header, frame);
    tap->frames++;
    link->next[from] += (uint32_t)data.size + ((flags & (TCP_SYN | TCP_FIN)) != 0);
    link->unacknowledged[from] += (uint32_t)data.size;
    link->unacknowledged[to] = 0;
}

static void shake_hands(sim_tap *tap, tap_link *link, uint8_t first, int64_t time_us)
{
    write_segment(tap, link, true, first, (bytes){0}, time_us);
    write_segment(tap, link, false, first | TCP_ACK, (bytes){0}, time_us);
    write_segment(tap, link, true, TCP_ACK, (bytes){0}, time_us);
}

void sim_tap_open(sim_tap *tap, tap_link *link, int64_t time_us)
{
    shake_hands(tap, link, TCP_SYN, time_us);
}

void sim_tap_close(sim_tap *tap, tap_link *link, int64_t time_us)
{
    shake_hands(tap, link, TCP_FIN | TCP_ACK, time_us);
}

uint64_t sim_tap_packet(sim_tap *tap, tap_link *link, bool from_client, bytes packet,
                        int64_t time_us)
{
    for (bytes_reader rest = {.rest = packet}; rest.rest.size;) {
        if (link->unacknowledged[from_client] > WINDOW / 2)
            write_segment(tap, link, !from_client, TCP_ACK, (bytes){0}, time_us);
        bytes some = bytes_read(&rest, MIN(rest.rest.size, MAX_SEGMENT));
        write_segment(tap, link, from_client, rest.rest.size ? TCP_ACK : TCP_ACK | TCP_PUSH, some,
                      time_us);
    }
    return tap->frames;
}
