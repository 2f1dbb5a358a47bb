/* From a captured frame to the TCP segment in it. */
#ifndef CAPTURE_SEGMENT_H
#define CAPTURE_SEGMENT_H

#include "common/sdk/core/bytes.h"

/* An IPv4 address is kept in its IPv6 form. No padding, so it can be compared and hashed. */
typedef struct {
    uint8_t address[16];
    uint16_t port;
} tcp_end;

typedef struct {
    char text[56];
} tcp_end_text;

tcp_end_text tcp_end_format(const tcp_end *end);

enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_PUSH = 8, TCP_ACK = 16 };

typedef struct {
    tcp_end from, to;
    uint32_t sequence;
    uint8_t flags;
    bytes data;
    size_t uncaptured; /* bytes of data that followed, and that the capture left out */
    uint32_t acknowledged;
} tcp_segment;

typedef enum { SEGMENT_TCP, SEGMENT_OTHER, SEGMENT_FRAGMENT, SEGMENT_TUNNEL } segment_result;

/* `link_type` is one of libpcap's DLT_ values. */
bool segment_knows_link(int link_type);
segment_result segment_parse(int link_type, bytes frame, tcp_segment *segment);

#endif
