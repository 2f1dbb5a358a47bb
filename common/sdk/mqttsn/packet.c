#include "common/sdk/mqttsn/packet.h"

/* Section 5.4: each type has some of these fields, and always in this order. */
enum {
    KNOWN = 1 << 0,
    FLAGS = 1 << 1,
    PROTOCOL = 1 << 2,
    TOPIC = 1 << 3,
    ID = 1 << 4,
    CODE = 1 << 5,
    SECONDS = 1 << 6,
    BODY = 1 << 7,
};

enum { PROTOCOL_ID = 1, LONG_LENGTH = 1 };

/* Section 5.3.4. */
enum { CLEAN = 0x04, WILL = 0x08, RETAIN = 0x10, QOS_SHIFT = 5, DUPLICATE = 0x80 };

static const uint8_t layouts[] = {
    [MQTTSN_ADVERTISE] = CODE | SECONDS,
    [MQTTSN_SEARCHGW] = CODE,
    [MQTTSN_GWINFO] = CODE | BODY,
    [MQTTSN_CONNECT] = FLAGS | PROTOCOL | SECONDS | BODY,
    [MQTTSN_CONNACK] = CODE,
    [MQTTSN_WILLTOPICREQ] = KNOWN,
    [MQTTSN_WILLTOPIC] = FLAGS | BODY,
    [MQTTSN_WILLMSGREQ] = KNOWN,
    [MQTTSN_WILLMSG] = BODY,
    [MQTTSN_REGISTER] = TOPIC | ID | BODY,
    [MQTTSN_REGACK] = TOPIC | ID | CODE,
    [MQTTSN_PUBLISH] = FLAGS | TOPIC | ID | BODY,
    [MQTTSN_PUBACK] = TOPIC | ID | CODE,
    [MQTTSN_SUBSCRIBE] = FLAGS | ID | BODY,
    [MQTTSN_SUBACK] = FLAGS | TOPIC | ID | CODE,
    [MQTTSN_UNSUBSCRIBE] = FLAGS | ID | BODY,
    [MQTTSN_UNSUBACK] = ID,
    [MQTTSN_PINGREQ] = BODY,
    [MQTTSN_PINGRESP] = KNOWN,
    [MQTTSN_DISCONNECT] = SECONDS,
    [MQTTSN_WILLTOPICUPD] = FLAGS | BODY,
    [MQTTSN_WILLTOPICRESP] = CODE,
    [MQTTSN_WILLMSGUPD] = BODY,
    [MQTTSN_WILLMSGRESP] = CODE,
};

static bool may_be_empty(mqttsn_type type)
{
    return type == MQTTSN_WILLTOPIC || type == MQTTSN_WILLTOPICUPD || type == MQTTSN_DISCONNECT;
}

/* In these a predefined or short id stands where the name would. */
static bool has_id_for_name(const mqttsn_packet *packet)
{
    return (packet->type == MQTTSN_SUBSCRIBE || packet->type == MQTTSN_UNSUBSCRIBE) &&
           packet->topic_kind != MQTTSN_NAMED;
}

static uint16_t read_u16(bytes_reader *reader)
{
    return (uint16_t)bytes_read_number(reader, 2);
}

static void read_flags(bytes_reader *reader, mqttsn_packet *packet)
{
    uint8_t flags = bytes_read_u8(reader);
    int qos = flags >> QOS_SHIFT & 3;
    packet->duplicate = flags & DUPLICATE;
    packet->qos = qos == 3 ? -1 : qos;
    packet->retain = flags & RETAIN;
    packet->will = flags & WILL;
    packet->clean = flags & CLEAN;
    packet->topic_kind = flags & 3;
    reader->failed |= packet->topic_kind > MQTTSN_SHORT;
}

static uint8_t flags_of(const mqttsn_packet *packet)
{
    return (uint8_t)((packet->duplicate ? DUPLICATE : 0) | (packet->qos & 3) << QOS_SHIFT |
                     (packet->retain ? RETAIN : 0) | (packet->will ? WILL : 0) |
                     (packet->clean ? CLEAN : 0) | (int)packet->topic_kind);
}

bool mqttsn_packet_parse(bytes datagram, mqttsn_packet *packet)
{
    bytes_reader reader = {.rest = datagram};
    size_t length = bytes_read_u8(&reader);
    if (length == LONG_LENGTH)
        length = read_u16(&reader);
    uint8_t type = bytes_read_u8(&reader);
    if (length != datagram.size || type >= sizeof layouts || !layouts[type])
        return false;
    *packet = (mqttsn_packet){.type = type};
    unsigned fields = may_be_empty(type) && reader.rest.size == 0 ? 0 : layouts[type];
    if (fields & FLAGS)
        read_flags(&reader, packet);
    if (fields & PROTOCOL && bytes_read_u8(&reader) != PROTOCOL_ID)
        return false;
    if (fields & TOPIC)
        packet->topic_id = read_u16(&reader);
    if (fields & ID)
        packet->id = read_u16(&reader);
    if (fields & CODE)
        packet->code = bytes_read_u8(&reader);
    if (fields & SECONDS)
        packet->seconds = read_u16(&reader);
    if (has_id_for_name(packet))
        packet->topic_id = read_u16(&reader);
    else if (fields & BODY)
        packet->body = bytes_read(&reader, reader.rest.size);
    return bytes_read_all(&reader);
}

void mqttsn_packet_write(bytes_writer *out, const mqttsn_packet *packet)
{
    uint8_t buffer[2 * MQTTSN_MAX_OVERHEAD];
    bytes_writer head = BYTES_WRITER(buffer);
    bool empty = may_be_empty(packet->type) && packet->body.size == 0 && packet->seconds == 0;
    unsigned fields = empty ? 0 : layouts[packet->type];
    bytes_write_number(&head, packet->type, 1);
    if (fields & FLAGS)
        bytes_write_number(&head, flags_of(packet), 1);
    if (fields & PROTOCOL)
        bytes_write_number(&head, PROTOCOL_ID, 1);
    if (fields & TOPIC)
        bytes_write_number(&head, packet->topic_id, 2);
    if (fields & ID)
        bytes_write_number(&head, packet->id, 2);
    if (fields & CODE)
        bytes_write_number(&head, packet->code, 1);
    if (fields & SECONDS)
        bytes_write_number(&head, packet->seconds, 2);
    if (has_id_for_name(packet))
        bytes_write_number(&head, packet->topic_id, 2);

    /* Section 5.2.1: the length counts itself. */
    size_t size = head.size + packet->body.size;
    if (size + 1 <= UINT8_MAX) {
        bytes_write_number(out, size + 1, 1);
    } else {
        bytes_write_number(out, LONG_LENGTH, 1);
        bytes_write_number(out, size + 3, 2);
    }
    out->failed |= size + 3 > UINT16_MAX;
    bytes_write(out, head.data, head.size);
    bytes_write(out, packet->body.data, packet->body.size);
}

uint16_t mqttsn_short_id(const char *topic)
{
    bytes_reader reader = {.rest = bytes_of_text(topic)};
    return reader.rest.size == 2 ? read_u16(&reader) : 0;
}

const char *mqttsn_short_name(uint16_t id, char name[3])
{
    name[1] = (char)(id & UINT8_MAX);
    name[0] = (char)(name[1] ? id >> 8 : 0);
    name[2] = '\0';
    return name;
}
