/* One CoAP message as a struct, with the options that Ferrule uses. */
#ifndef SDK_PACKET_H
#define SDK_PACKET_H

#include <coap3/coap.h>
#include <ferrule/message.h>

#include "common/sdk/core/bytes.h"

enum {
    PACKET_MAX_SENT = 1152,     /* RFC 7252, section 4.6 */
    PACKET_MAX_RECEIVED = 1400, /* libcoap cuts a datagram a little above this, and does not say */
    PACKET_MAX_BLOCK = 1024,
    PACKET_MAX_SEGMENT = 255,
    PACKET_MAX_TOKEN = 8,
    PACKET_MAX_ECHO = 40,
    PACKET_TAG_SIZE = 8, /* the most for an ETag or a Request-Tag */
};

typedef struct {
    bool present;
    uint32_t value;
} packet_number;

#define PACKET_NUMBER(number) ((packet_number){true, (uint32_t)(number)})

/* RFC 7959, section 2.2. */
typedef struct {
    uint16_t size; /* 0 if the option is absent */
    bool more;
    uint32_t offset;
    bool several; /* of that size, in one message over TCP: BERT (RFC 8323, section 6) */
} packet_block;

/* Absent fields are zeros. */
typedef struct {
    coap_pdu_type_t type;
    coap_pdu_code_t code;
    coap_mid_t id;
    bytes token;
    const char *path;      /* its segments, joined by slashes */
    const char *query;     /* its parts, joined by ampersands */
    const char *proxy_url; /* only read: from Proxy-Uri; or Proxy-Scheme, with no path */
    bytes entity_tag, request_tag, echo;
    packet_number observe, max_age, size_limit;
    packet_block upload, download; /* Block1 and Block2 */
    bytes payload;
    size_t size; /* only read: about that of the whole message */
} packet;

/* Room for the texts of a packet that is read. */
typedef struct {
    uint8_t path[FERRULE_MAX_TOPIC + 1];
    uint8_t query[PACKET_MAX_SEGMENT + 1];
    uint8_t proxy_url[PACKET_MAX_RECEIVED];
} packet_texts;

/* Returns 0, or the code with which to refuse it. The header and token are read in any case. */
MUST_CHECK coap_pdu_code_t packet_read(const coap_pdu_t *pdu, packet *message, packet_texts *room);

/* NULL if it is far too large for a datagram. */
coap_pdu_t *packet_build(const packet *message, bool for_stream);
void packet_send(coap_session_t *session, const packet *message);

/* Whether CoAP can carry this path: no segment is over 255 bytes. */
bool packet_path_fits(const char *path);

/* The largest block that leaves room for this path and query. */
uint16_t packet_block_size(const char *path, const char *query);

/* A response that outlives its bytes, less its token. Free it with g_free. */
packet *packet_copy(const packet *response);

/* 205 for 2.05. */
static inline int packet_code_number(coap_pdu_code_t code)
{
    return (int)(code >> 5) * 100 + (int)(code & 31);
}

static inline bool packet_is_success(coap_pdu_code_t code)
{
    return COAP_RESPONSE_CLASS(code) == 2;
}

#endif
