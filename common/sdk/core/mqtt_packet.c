/* Section numbers are those of MQTT 5.0. */
#include "common/sdk/core/mqtt_packet.h"

enum { PUBLISH_RETAIN = 1, PUBLISH_QOS_SHIFT = 1, PUBLISH_DUPLICATE = 8 };

/* Section 3.1.2.3. */
enum {
    CONNECT_RESERVED = 1,
    CONNECT_CLEAN = 2,
    CONNECT_WILL = 4,
    CONNECT_WILL_QOS_SHIFT = 3,
    CONNECT_WILL_RETAIN = 32,
    CONNECT_PASSWORD = 64,
    CONNECT_USERNAME = 128,
};

/* Section 1.5.5: up to four bytes of seven bits each, the lowest first. */
static uint32_t read_variable(bytes_reader *reader)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
        uint8_t next = bytes_read_u8(reader);
        value |= (uint32_t)(next & 127) << shift;
        if (next < 128)
            return value;
    }
    reader->failed = true;
    return 0;
}

static void write_variable(bytes_writer *out, size_t value)
{
    out->failed |= value > MQTT_MAX_BODY;
    do
        bytes_write_number(out, (value & 127) | (value > 127 ? 128 : 0), 1);
    while (value >>= 7);
}

/* Section 2.1.3, for all but PUBLISH. */
static uint8_t fixed_flags(mqtt_type type)
{
    return type == MQTT_PUBREL || type == MQTT_SUBSCRIBE || type == MQTT_UNSUBSCRIBE ? 2 : 0;
}

static bool has_id(const mqtt_packet *packet)
{
    return packet->type == MQTT_PUBLISH
               ? packet->qos > 0
               : packet->type >= MQTT_PUBACK && packet->type <= MQTT_UNSUBACK;
}

/* Under MQTT 5 these end in a reason code and properties, which may be left out. */
static bool ends_in_reason(mqtt_type type)
{
    return (type >= MQTT_PUBACK && type <= MQTT_PUBCOMP) || type >= MQTT_DISCONNECT;
}

static bool has_list(mqtt_type type)
{
    return type >= MQTT_SUBSCRIBE && type <= MQTT_UNSUBACK;
}

static bytes protocol_name(mqtt_version version)
{
    return bytes_of_text(version == MQTT_3_1 ? "MQIsdp" : "MQTT");
}

mqtt_head_result mqtt_head_read(bytes stream, mqtt_head *head)
{
    bytes_reader reader = {.rest = stream};
    uint8_t first = bytes_read_u8(&reader);
    head->type = first >> 4;
    head->flags = first & 15;
    head->body_size = read_variable(&reader);
    head->size = stream.size - reader.rest.size;
    if (stream.size && first >> 4 == 0)
        return MQTT_HEAD_MALFORMED;
    if (reader.failed)
        return stream.size < MQTT_MAX_HEAD ? MQTT_HEAD_INCOMPLETE : MQTT_HEAD_MALFORMED;
    return MQTT_HEAD_READ;
}

static bytes read_properties(bytes_reader *reader, mqtt_version version)
{
    return version == MQTT_5 ? bytes_read(reader, read_variable(reader)) : (bytes){0};
}

static void read_connect(bytes_reader *reader, mqtt_packet *packet)
{
    bytes name = bytes_read_sized(reader, 2);
    /* Mosquitto's bridges set the top bit. */
    mqtt_version version = packet->version = bytes_read_u8(reader) & 127;
    uint8_t flags = bytes_read_u8(reader);
    packet->clean = flags & CONNECT_CLEAN;
    packet->keep_alive_seconds = (uint16_t)bytes_read_number(reader, 2);
    packet->properties = read_properties(reader, version);
    packet->client_id = bytes_read_sized(reader, 2);
    if (flags & CONNECT_WILL) {
        packet->qos = flags >> CONNECT_WILL_QOS_SHIFT & 3;
        packet->retain = flags & CONNECT_WILL_RETAIN;
        packet->will_properties = read_properties(reader, version);
        packet->topic = bytes_read_sized(reader, 2);
        packet->payload = bytes_read_sized(reader, 2);
    }
    if (flags & CONNECT_USERNAME)
        packet->username = bytes_read_sized(reader, 2);
    if (flags & CONNECT_PASSWORD)
        packet->password = bytes_read_sized(reader, 2);
    bytes expected = protocol_name(version);
    reader->failed |= version < MQTT_3_1 || version > MQTT_5 || flags & CONNECT_RESERVED ||
                      name.size != expected.size || memcmp(name.data, expected.data, name.size);
}

static void read_other(bytes_reader *reader, mqtt_version version, mqtt_packet *packet)
{
    mqtt_type type = packet->type;
    if (type == MQTT_PUBLISH)
        packet->topic = bytes_read_sized(reader, 2);
    if (has_id(packet))
        packet->id = (uint16_t)bytes_read_number(reader, 2);
    if (type == MQTT_CONNACK)
        packet->session_present = bytes_read_u8(reader) & 1;
    bool has_code =
        type == MQTT_CONNACK || (ends_in_reason(type) && version == MQTT_5 && reader->rest.size);
    if (has_code)
        packet->code = bytes_read_u8(reader);
    /* A broker that refuses MQTT 5 answers in its own version, with no properties. */
    if (has_code && reader->rest.size)
        packet->properties = read_properties(reader, version);
    if (type == MQTT_PUBLISH || has_list(type)) {
        packet->properties = read_properties(reader, version);
        packet->payload = bytes_read(reader, reader->rest.size);
    }
}

bool mqtt_packet_parse(const mqtt_head *head, bytes body, mqtt_version version, mqtt_packet *packet)
{
    *packet = (mqtt_packet){.type = head->type};
    /* MQTT 3.1 marks any packet that is sent again. */
    uint8_t flags = version == MQTT_3_1 ? head->flags & ~PUBLISH_DUPLICATE & 15 : head->flags;
    if (head->type == MQTT_PUBLISH) {
        packet->retain = head->flags & PUBLISH_RETAIN;
        packet->qos = head->flags >> PUBLISH_QOS_SHIFT & 3;
        packet->duplicate = head->flags & PUBLISH_DUPLICATE;
    } else if (flags != fixed_flags(head->type) || (head->type == MQTT_AUTH && version != MQTT_5)) {
        return false;
    }
    bytes_reader reader = {.rest = body};
    if (head->type == MQTT_CONNECT)
        read_connect(&reader, packet);
    else
        read_other(&reader, version, packet);
    return bytes_read_all(&reader) && packet->qos <= 2 && (packet->id || !has_id(packet));
}

static void write_field(bytes_writer *out, bytes value)
{
    out->failed |= value.size > UINT16_MAX;
    bytes_write_sized(out, value, 2);
}

static void write_properties(bytes_writer *out, mqtt_version version, bytes properties)
{
    if (version != MQTT_5)
        return;
    write_variable(out, properties.size);
    bytes_write(out, properties.data, properties.size);
}

static void write_connect(bytes_writer *out, mqtt_version version, const mqtt_packet *packet)
{
    unsigned will = CONNECT_WILL | (unsigned)packet->qos << CONNECT_WILL_QOS_SHIFT |
                    (packet->retain ? CONNECT_WILL_RETAIN : 0);
    write_field(out, protocol_name(version));
    bytes_write_number(out, version, 1);
    bytes_write_number(out,
                       (packet->clean ? CONNECT_CLEAN : 0) | (packet->topic.data ? will : 0) |
                           (packet->username.data ? CONNECT_USERNAME : 0) |
                           (packet->password.data ? CONNECT_PASSWORD : 0),
                       1);
    bytes_write_number(out, packet->keep_alive_seconds, 2);
    write_properties(out, version, packet->properties);
    write_field(out, packet->client_id);
    if (packet->topic.data) {
        write_properties(out, version, packet->will_properties);
        write_field(out, packet->topic);
        write_field(out, packet->payload);
    }
    if (packet->username.data)
        write_field(out, packet->username);
    if (packet->password.data)
        write_field(out, packet->password);
}

static void write_other(bytes_writer *out, mqtt_version version, const mqtt_packet *packet)
{
    mqtt_type type = packet->type;
    if (type == MQTT_PUBLISH)
        write_field(out, packet->topic);
    if (has_id(packet))
        bytes_write_number(out, packet->id, 2);
    if (type == MQTT_CONNACK)
        bytes_write_number(out, packet->session_present, 1);
    if (type == MQTT_CONNACK ||
        (ends_in_reason(type) && version == MQTT_5 && (packet->code || packet->properties.size))) {
        bytes_write_number(out, packet->code, 1);
        write_properties(out, version, packet->properties);
    }
    if (type == MQTT_PUBLISH || has_list(type)) {
        write_properties(out, version, packet->properties);
        bytes_write(out, packet->payload.data, packet->payload.size);
    }
}

size_t mqtt_packet_room(const mqtt_packet *packet)
{
    enum { MOST_FIXED_BYTES = 30 }; /* in a CONNECT with every field */
    return MQTT_MAX_HEAD + MOST_FIXED_BYTES + packet->properties.size + packet->topic.size +
           packet->payload.size + packet->client_id.size + packet->will_properties.size +
           packet->username.size + packet->password.size;
}

/* The head's size depends on the body's, so the body is written after the shortest head, and moved
 * up if that proves too short. */
void mqtt_packet_write(bytes_writer *out, mqtt_version version, const mqtt_packet *packet)
{
    enum { SHORTEST_HEAD = 2 };
    uint8_t *start = bytes_reserve(out, SHORTEST_HEAD), buffer[2 * MQTT_MAX_HEAD];
    size_t before = out->size;
    if (packet->type == MQTT_CONNECT)
        write_connect(out, version, packet);
    else
        write_other(out, version, packet);
    size_t body_size = out->size - before;

    unsigned flags = fixed_flags(packet->type);
    if (packet->type == MQTT_PUBLISH)
        flags = (packet->duplicate ? PUBLISH_DUPLICATE : 0) |
                (unsigned)packet->qos << PUBLISH_QOS_SHIFT | packet->retain;
    bytes_writer head = BYTES_WRITER(buffer);
    bytes_write_number(&head, (unsigned)packet->type << 4 | flags, 1);
    write_variable(&head, body_size);
    bytes_reserve(out, head.size - SHORTEST_HEAD);
    out->failed |= head.failed;
    if (!start || out->failed)
        return;
    if (head.size > SHORTEST_HEAD)
        memmove(start + head.size, start + SHORTEST_HEAD, body_size);
    memcpy(start, buffer, head.size);
}

bool mqtt_next_filter(bytes_reader *payload, mqtt_type type, mqtt_filter *entry)
{
    if (payload->rest.size == 0)
        return false;
    entry->filter = bytes_read_sized(payload, 2);
    entry->options = type == MQTT_SUBSCRIBE ? bytes_read_u8(payload) : 0;
    return !payload->failed;
}

void mqtt_write_filter(bytes_writer *payload, mqtt_type type, mqtt_filter entry)
{
    write_field(payload, entry.filter);
    if (type == MQTT_SUBSCRIBE)
        bytes_write_number(payload, entry.options, 1);
}

/* Section 2.2.2.2. */
bool mqtt_next_property(bytes_reader *properties, mqtt_property *property)
{
    enum { UNKNOWN, BYTE = 1, TWO_BYTES = 2, FOUR_BYTES = 4, VARIABLE, SIZED, PAIR };
    static const uint8_t forms[] = {
        [0x01] = BYTE,       [0x02] = FOUR_BYTES, [0x03] = SIZED,      [0x08] = SIZED,
        [0x09] = SIZED,      [0x0B] = VARIABLE,   [0x11] = FOUR_BYTES, [0x12] = SIZED,
        [0x13] = TWO_BYTES,  [0x15] = SIZED,      [0x16] = SIZED,      [0x17] = BYTE,
        [0x18] = FOUR_BYTES, [0x19] = BYTE,       [0x1A] = SIZED,      [0x1C] = SIZED,
        [0x1F] = SIZED,      [0x21] = TWO_BYTES,  [0x22] = TWO_BYTES,  [0x23] = TWO_BYTES,
        [0x24] = BYTE,       [0x25] = BYTE,       [0x26] = PAIR,       [0x27] = FOUR_BYTES,
        [0x28] = BYTE,       [0x29] = BYTE,       [0x2A] = BYTE,
    };
    if (properties->rest.size == 0)
        return false;
    *property = (mqtt_property){.id = bytes_read_u8(properties)};
    uint8_t form = property->id < sizeof forms ? forms[property->id] : UNKNOWN;
    if (form == PAIR)
        property->name = bytes_read_sized(properties, 2);
    if (form >= SIZED)
        property->value = bytes_read_sized(properties, 2);
    else if (form == VARIABLE)
        property->number = read_variable(properties);
    else
        property->number = (uint32_t)bytes_read_number(properties, form);
    properties->failed |= form == UNKNOWN;
    return !properties->failed;
}
