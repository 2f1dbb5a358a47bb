#include "services/anomalyd/traffic/capture/segment.h"

#include <arpa/inet.h>
#include <glib.h>
#include <pcap/dlt.h>

enum {
    ETHER_IPV4 = 0x0800,
    ETHER_IPV6 = 0x86DD,
    ETHER_VLAN = 0x8100,
    ETHER_SERVICE_VLAN = 0x88A8,
    ETHER_OLD_SERVICE_VLAN = 0x9100,
    NO_ETHER_TYPE = -1,
};

typedef struct {
    int type;
    int ether_type_at;
    size_t header_size;
} link_layer;

static const link_layer links[] = {
    {DLT_EN10MB, 12, 14},         {DLT_LINUX_SLL, 14, 16},      {DLT_LINUX_SLL2, 0, 20},
    {DLT_NULL, NO_ETHER_TYPE, 4}, {DLT_LOOP, NO_ETHER_TYPE, 4}, {DLT_RAW, NO_ETHER_TYPE, 0},
    {DLT_IPV4, NO_ETHER_TYPE, 0}, {DLT_IPV6, NO_ETHER_TYPE, 0},
};

static const uint8_t IPV4_PREFIX[12] = {[10] = 0xFF, [11] = 0xFF};

tcp_end_text tcp_end_format(const tcp_end *end)
{
    bool is_old = memcmp(end->address, IPV4_PREFIX, sizeof IPV4_PREFIX) == 0;
    char address[INET6_ADDRSTRLEN];
    inet_ntop(is_old ? AF_INET : AF_INET6, end->address + (is_old ? sizeof IPV4_PREFIX : 0),
              address, sizeof address);
    tcp_end_text out;
    g_snprintf(out.text, sizeof out.text, is_old ? "%s:%u" : "[%s]:%u", address, end->port);
    return out;
}

static const link_layer *find_link(int type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
        if (links[i].type == type)
            return &links[i];
    return NULL;
}

bool segment_knows_link(int link_type)
{
    return find_link(link_type) != NULL;
}

/* False unless IP follows. */
static bool skip_link(const link_layer *link, bytes_reader *frame)
{
    bytes_reader header = {.rest = bytes_read(frame, link->header_size)};
    if (link->ether_type_at == NO_ETHER_TYPE)
        return true;
    bytes_read(&header, (size_t)link->ether_type_at);
    uint64_t type = bytes_read_number(&header, 2);
    while (type == ETHER_VLAN || type == ETHER_SERVICE_VLAN || type == ETHER_OLD_SERVICE_VLAN)
        type = bytes_read_u32(frame) & 0xFFFF;
    return type == ETHER_IPV4 || type == ETHER_IPV6;
}

/* A switch that mirrors a port to another network wraps the frames in GRE. */
static segment_result other_than_tcp(uint8_t protocol)
{
    return protocol == IPPROTO_GRE || protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6
               ? SEGMENT_TUNNEL
               : SEGMENT_OTHER;
}

/* Both set `length` to that of what IP carries, by its own account. RFC 791, section 3.1. */
static segment_result read_ipv4(bytes_reader *packet, tcp_segment *segment, size_t *length)
{
    enum { FIXED_SIZE = 20, FRAGMENT_BITS = 0x3FFF };
    size_t captured = packet->rest.size;
    size_t header_size = 4 * (size_t)(bytes_read_number(packet, 2) >> 8 & 15);
    size_t total = bytes_read_number(packet, 2);
    bool is_fragment = bytes_read_u32(packet) & FRAGMENT_BITS;
    uint8_t protocol = (uint8_t)(bytes_read_u32(packet) >> 16);
    tcp_end *ends[] = {&segment->from, &segment->to};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        memcpy(ends[i]->address, IPV4_PREFIX, sizeof IPV4_PREFIX);
        bytes_read_into(packet, ends[i]->address + sizeof IPV4_PREFIX, 4);
    }
    if (total == 0) /* the network card was left to cut it up */
        total = captured;
    if (protocol != IPPROTO_TCP || header_size < FIXED_SIZE || total < header_size)
        return other_than_tcp(protocol);
    bytes_read(packet, header_size - FIXED_SIZE);
    *length = total - header_size;
    return is_fragment ? SEGMENT_FRAGMENT : SEGMENT_TCP;
}

/* RFC 8200, sections 3 and 4. */
static segment_result read_ipv6(bytes_reader *packet, tcp_segment *segment, size_t *length)
{
    bytes_read(packet, 4);
    size_t total = bytes_read_number(packet, 2);
    uint8_t next = (uint8_t)(bytes_read_number(packet, 2) >> 8);
    bytes_read_into(packet, segment->from.address, sizeof segment->from.address);
    bytes_read_into(packet, segment->to.address, sizeof segment->to.address);
    size_t captured = packet->rest.size;
    while (!packet->failed &&
           (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS)) {
        next = bytes_read_u8(packet);
        bytes_read(packet, 8 * (size_t)bytes_read_u8(packet) + 6);
    }
    total = total ? total : captured;
    *length = total - MIN(total, captured - packet->rest.size);
    if (next == IPPROTO_FRAGMENT && bytes_read_u8(packet) == IPPROTO_TCP)
        return SEGMENT_FRAGMENT;
    return next == IPPROTO_TCP ? SEGMENT_TCP : other_than_tcp(next);
}

/* RFC 9293, section 3.1. */
static bool read_tcp(bytes_reader *packet, size_t length, tcp_segment *segment)
{
    enum { FIXED_SIZE = 20, READ_SIZE = 14 };
    segment->from.port = (uint16_t)bytes_read_number(packet, 2);
    segment->to.port = (uint16_t)bytes_read_number(packet, 2);
    segment->sequence = bytes_read_u32(packet);
    segment->acknowledged = bytes_read_u32(packet);
    size_t header_size = 4 * (size_t)(bytes_read_u8(packet) >> 4);
    segment->flags = bytes_read_u8(packet);
    if (packet->failed || header_size < FIXED_SIZE || length < header_size)
        return false;
    bytes_read(packet, MIN(header_size - READ_SIZE, packet->rest.size));
    segment->data = bytes_read(packet, MIN(length - header_size, packet->rest.size));
    segment->uncaptured = length - header_size - segment->data.size;
    return true;
}

segment_result segment_parse(int link_type, bytes frame, tcp_segment *segment)
{
    bytes_reader packet = {.rest = frame};
    if (!skip_link(find_link(link_type), &packet) || packet.failed || packet.rest.size == 0)
        return SEGMENT_OTHER;
    size_t length = 0;
    unsigned version = packet.rest.data[0] >> 4;
    segment_result result = version == 4   ? read_ipv4(&packet, segment, &length)
                            : version == 6 ? read_ipv6(&packet, segment, &length)
                                           : SEGMENT_OTHER;
    return result == SEGMENT_TCP && !read_tcp(&packet, length, segment) ? SEGMENT_OTHER : result;
}
