/* MQTT has no marker between packets. Where bytes are missing, a packet whose length is known is
 * stepped over; otherwise reading resumes at the next segment that starts with a sound packet. */
#include "services/anomalyd/traffic/capture/conversation.h"

#include "common/sdk/member/buffer.h"
#include "services/anomalyd/traffic/capture/reassembly.h"

enum { TELLING_BYTES = 16, MAX_PUZZLING_SEGMENTS = 16, ALIAS_COST = 64 };

typedef enum { SPEAKS_UNKNOWN, SPEAKS_MQTT, SPEAKS_OTHER } protocol;

typedef struct {
    conversation *talk;
    tcp_end sender;
    reassembly order;
    GByteArray *partial; /* the start of a packet */
    size_t to_skip;      /* the rest of one that has been reported */
    bool adrift;         /* where the next packet starts is not known */
    bool closed;
    GHashTable *aliases; /* number -> topic */
    size_t alias_bytes;
} direction;

struct conversation {
    const capture_options *options;
    capture_summary *summary;
    direction sides[2];
    const direction *client;
    protocol speaks;
    mqtt_version version;
    bool saw_start;
    unsigned puzzling_segments;
    uint32_t opening_sequence;
    tcp_end_text broker;
    char *client_name;
};

conversation *conversation_new(const capture_options *options, capture_summary *summary,
                               const tcp_segment *first)
{
    conversation *talk = g_new(conversation, 1);
    *talk = (conversation){.options = options,
                           .summary = summary,
                           .version = MQTT_3_1_1,
                           .saw_start = first->flags & TCP_SYN,
                           .opening_sequence = first->sequence};
    for (size_t i = 0; i < 2; i++)
        talk->sides[i] = (direction){
            .talk = talk, .sender = i ? first->to : first->from, .partial = g_byte_array_new()};
    return talk;
}

static direction *other_side(const direction *side)
{
    return &side->talk->sides[side == side->talk->sides];
}

static void begin_mqtt(const direction *client)
{
    conversation *talk = client->talk;
    talk->speaks = SPEAKS_MQTT;
    talk->client = client;
    talk->broker = tcp_end_format(&other_side(client)->sender);
    talk->client_name = g_strdup(tcp_end_format(&client->sender).text);
    talk->summary->connections++;
}

static bool starts_with(bytes data, size_t offset, const char *text, size_t size)
{
    return data.size >= offset + size && memcmp(data.data + offset, text, size) == 0;
}

static bool is_text(bytes data)
{
    return g_utf8_validate_len((const char *)data.data, data.size, NULL);
}

static bool is_connect(bytes start)
{
    mqtt_head head;
    return mqtt_head_read(start, &head) == MQTT_HEAD_READ && head.type == MQTT_CONNECT &&
           (starts_with(start, head.size, "\0\4MQTT", 6) ||
            starts_with(start, head.size, "\0\6MQIsdp", 8));
}

/* A record of any of its four types, in versions up to 1.3 (RFC 8446, section 5.1). */
static bool is_tls(bytes start)
{
    return start.size >= 3 && start.data[0] >= 20 && start.data[0] <= 23 && start.data[1] == 3 &&
           start.data[2] <= 4;
}

static bool has_broker_port(const direction *side)
{
    uint16_t port = side->sender.port;
    return port && (port == CAPTURE_MQTT_PORT || port == side->talk->options->port);
}

/* Whether the bytes are whole packets and nothing else, which other protocols hardly ever are. */
static bool is_all_packets(bytes data, mqtt_version version)
{
    bytes_reader rest = {.rest = data};
    mqtt_packet packet;
    for (mqtt_head head; mqtt_head_read(rest.rest, &head) == MQTT_HEAD_READ;) {
        bytes_read(&rest, head.size);
        if (!mqtt_packet_parse(&head, bytes_read(&rest, head.body_size), version, &packet) ||
            (packet.type == MQTT_PUBLISH && (!packet.topic.size || !is_text(packet.topic))))
            return false;
    }
    return bytes_read_all(&rest);
}

/* Of a connection whose start was missed. Failing all else, a broker has the lower port. */
static const direction *guess_client(const direction *side, mqtt_type first_sent)
{
    const direction *other = other_side(side);
    if (has_broker_port(side) != has_broker_port(other))
        return has_broker_port(side) ? other : side;
    if (first_sent == MQTT_PINGREQ || first_sent == MQTT_PINGRESP)
        return first_sent == MQTT_PINGREQ ? side : other;
    return side->sender.port > other->sender.port ? side : other;
}

/* False if it needs more bytes to tell. */
static bool identify(direction *side, bytes start)
{
    enum { CONNECT_BYTE = MQTT_CONNECT << 4, TLS_PORT = 8883 };
    conversation *talk = side->talk;
    direction *other = other_side(side);
    if (is_connect(start)) {
        begin_mqtt(side);
    } else if (start.data[0] == CONNECT_BYTE && start.size < TELLING_BYTES) {
        return false;
    } else if (is_tls(start) || side->sender.port == TLS_PORT || other->sender.port == TLS_PORT) {
        talk->summary->tls_connections++;
        talk->speaks = SPEAKS_OTHER;
    } else if (starts_with(start, 0, "GET ", 4)) {
        talk->summary->web_connections += memmem(start.data, start.size, "mqtt", 4) != NULL;
        talk->speaks = SPEAKS_OTHER;
    } else if (has_broker_port(side) || has_broker_port(other) ||
               (!talk->saw_start &&
                (is_all_packets(start, MQTT_3_1_1) || is_all_packets(start, MQTT_5)))) {
        begin_mqtt(guess_client(side, start.data[0] >> 4));
        side->adrift = other->adrift = true;
    } else if (talk->saw_start || ++talk->puzzling_segments == MAX_PUZZLING_SEGMENTS) {
        talk->speaks = SPEAKS_OTHER;
    }
    return true;
}

/* MQTT 5.0, section 3.3.2.3.4. NULL if the alias was set before the capture began. */
static char *topic_of(direction *side, const mqtt_packet *packet)
{
    void *alias = NULL;
    mqtt_property property;
    for (bytes_reader rest = {.rest = packet->properties}; mqtt_next_property(&rest, &property);)
        if (property.id == MQTT_TOPIC_ALIAS)
            alias = GUINT_TO_POINTER(property.number);
    if (alias && !side->aliases)
        side->aliases = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const char *before = alias ? g_hash_table_lookup(side->aliases, alias) : NULL;
    if (packet->topic.size == 0)
        return g_strdup(before);
    char *topic = g_strndup((const char *)packet->topic.data, packet->topic.size);
    if (alias) {
        side->alias_bytes -= before ? ALIAS_COST + strlen(before) : 0;
        side->alias_bytes += ALIAS_COST + strlen(topic);
        g_hash_table_insert(side->aliases, alias, g_strdup(topic));
    }
    return topic;
}

/* `body` may be only the start. False if it is not a packet. */
static bool report(direction *side, const mqtt_head *head, bytes body)
{
    conversation *talk = side->talk;
    capture_event event = {.time_us = talk->summary->time_us,
                           .frame = talk->summary->frames,
                           .broker = talk->broker.text,
                           .from_client = side == talk->client};
    mqtt_packet *packet = &event.packet;
    if (!mqtt_packet_parse(head, body, talk->version, packet)) {
        if (talk->saw_start || !mqtt_packet_parse(head, body, MQTT_5, packet))
            return false;
        talk->version = MQTT_5;
    }
    if (packet->type == MQTT_CONNECT) {
        talk->version = packet->version;
        talk->saw_start = true;
    }
    if (packet->client_id.size) {
        g_free(talk->client_name);
        talk->client_name =
            g_strndup((const char *)packet->client_id.data, MIN(packet->client_id.size, UINT8_MAX));
    }
    g_autofree char *topic = packet->type == MQTT_PUBLISH ? topic_of(side, packet) : NULL;
    event.client = talk->client_name;
    event.topic = packet->type == MQTT_PUBLISH && !topic ? "" : topic;
    event.size = packet->payload.size + (head->body_size - body.size);
    talk->summary->packets++;
    talk->summary->nameless += event.topic && !*event.topic;
    talk->options->on_packet(talk->options->context, &event);
    return true;
}

/* Returns the start of a packet that has yet to arrive in full. With `cut`, no more of it will. */
static bytes read_packets(direction *side, bytes stream, bool cut)
{
    bytes_reader reader = {.rest = stream};
    while (reader.rest.size) {
        bytes rest = reader.rest;
        mqtt_head head;
        mqtt_head_result result = mqtt_head_read(rest, &head);
        bool sound = result == MQTT_HEAD_READ;
        if (!cut && (result == MQTT_HEAD_INCOMPLETE ||
                     (sound && rest.size - head.size < MIN(head.body_size, CAPTURE_MAX_PACKET))))
            return rest;
        bytes_read(&reader, sound ? head.size : 0);
        bytes body = bytes_read(&reader, sound ? MIN(head.body_size, reader.rest.size) : 0);
        if (!sound || !report(side, &head, body)) {
            side->talk->summary->unreadable_bytes += rest.size;
            side->adrift = true;
            break;
        }
        side->to_skip = head.body_size - body.size;
    }
    return (bytes){0};
}

/* A whole packet, or a PUBLISH with a topic that is text. */
static bool starts_a_packet(bytes data)
{
    mqtt_head head;
    if (mqtt_head_read(data, &head) != MQTT_HEAD_READ)
        return false;
    bytes_reader body = {.rest = {data.data + head.size, data.size - head.size}};
    if (head.type != MQTT_PUBLISH)
        return head.body_size <= body.rest.size;
    bytes topic = bytes_read_sized(&body, 2);
    return !body.failed && topic.size < head.body_size && is_text(topic);
}

static void lose(direction *side, size_t lost)
{
    if (side->talk->speaks == SPEAKS_MQTT) {
        read_packets(side, bytes_of_array(side->partial), true);
        side->talk->summary->unreadable_bytes += lost;
    }
    g_byte_array_set_size(side->partial, 0);
    side->adrift |= lost > side->to_skip;
    side->to_skip -= MIN(lost, side->to_skip);
}

static void keep_partial(direction *side, bytes rest)
{
    GByteArray *partial = side->partial;
    if (partial->len == 0) {
        buffer_append(partial, rest);
    } else if (rest.size < partial->len) { /* it is the end of `partial` */
        side->partial = buffer_copy(rest);
        g_byte_array_unref(partial);
    }
}

static void take(void *context, size_t lost, bytes data)
{
    direction *side = context;
    conversation *talk = side->talk;
    if (lost)
        lose(side, lost);
    bytes_reader fresh = {.rest = data};
    side->to_skip -= bytes_read(&fresh, MIN(side->to_skip, data.size)).size;
    if (fresh.rest.size == 0 || talk->speaks == SPEAKS_OTHER)
        return;
    if (side->partial->len)
        buffer_append(side->partial, fresh.rest);
    bytes stream = side->partial->len ? bytes_of_array(side->partial) : fresh.rest;
    if (talk->speaks == SPEAKS_UNKNOWN && !identify(side, stream)) {
        keep_partial(side, stream);
        return;
    }
    bool is_mqtt = talk->speaks == SPEAKS_MQTT;
    side->adrift = side->adrift && !starts_a_packet(stream);
    talk->summary->unreadable_bytes += is_mqtt && side->adrift ? stream.size : 0;
    keep_partial(side, is_mqtt && !side->adrift ? read_packets(side, stream, false) : (bytes){0});
}

bool conversation_add(conversation *talk, const tcp_segment *segment, int64_t time_us)
{
    direction *side =
        &talk->sides[memcmp(&segment->from, &talk->sides[0].sender, sizeof segment->from) != 0];
    direction *other = other_side(side);
    talk->summary->time_us = time_us;
    if (segment->flags & TCP_ACK)
        reassembly_acknowledge(&other->order, segment->acknowledged,
                               (reassembly_sink){take, other});
    if (talk->speaks != SPEAKS_OTHER)
        reassembly_add(&side->order, segment, time_us, (reassembly_sink){take, side});
    side->closed |= segment->flags & TCP_FIN;
    return segment->flags & TCP_RST || (side->closed && other->closed);
}

bool conversation_is_replaced_by(const conversation *talk, const tcp_segment *segment)
{
    return (segment->flags & (TCP_SYN | TCP_ACK)) == TCP_SYN &&
           segment->sequence != talk->opening_sequence;
}

size_t conversation_held_bytes(const conversation *talk)
{
    enum { SEGMENT_COST = 96 };
    size_t held = 0;
    for (const direction *side = talk->sides; side < talk->sides + 2; side++)
        held += side->partial->len + side->alias_bytes + side->order.early_bytes +
                SEGMENT_COST * side->order.early.length;
    return held;
}

void conversation_end(conversation *talk)
{
    for (direction *side = talk->sides; side < talk->sides + 2; side++)
        reassembly_flush(&side->order, (reassembly_sink){take, side});
    for (direction *side = talk->sides; side < talk->sides + 2; side++) {
        if (talk->speaks == SPEAKS_MQTT)
            talk->summary->unreadable_bytes += side->partial->len;
        g_byte_array_unref(side->partial);
        if (side->aliases)
            g_hash_table_unref(side->aliases);
    }
    g_free(talk->client_name);
    g_free(talk);
}
