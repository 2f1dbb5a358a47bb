#include "common/sdk/member/buffer.h"
#include "services/anomalyd/sim/fleet_private.h"

enum {
    KEEP_ALIVE_SECONDS = 600,
    SUBSCRIPTION_REFUSED = 0x80,
    MAX_UNSENT_BYTES = 4 << 20, /* of one client */
    MAX_HELD_BYTES = 256 << 20, /* of all */
    MAX_INCOMING_BYTES = SIM_MAX_PAYLOAD + (1 << 17),
};

typedef struct {
    sim_message message;
    size_t size; /* of the whole allocation */
    char data[];
} waiting_message;

static uint64_t observe(sim_client *client, bool from_client, bytes packet)
{
    sim_fleet *fleet = client->fleet;
    sim_figures_packet(&fleet->figures, client->seat->receiver ? NULL : client->seat->part,
                       packet.size, fleet_time(fleet));
    return fleet->tap
               ? sim_tap_packet(fleet->tap, &client->link, from_client, packet, fleet->now_us)
               : 0;
}

static bytes append_packet(GByteArray *array, const mqtt_packet *packet)
{
    bytes_writer out = buffer_extend(array, mqtt_packet_room(packet));
    mqtt_packet_write(&out, MQTT_3_1_1, packet);
    buffer_keep(array, &out);
    return bytes_written(&out);
}

static bytes queue_packet(sim_client *client, const mqtt_packet *packet)
{
    bytes written = append_packet(client->out, packet);
    client->fleet->held_bytes += written.size;
    if (!client->is_pending)
        g_ptr_array_add(client->fleet->pending, client);
    client->is_pending = true;
    return written;
}

static uint64_t send_packet(sim_client *client, const mqtt_packet *packet)
{
    return observe(client, true, queue_packet(client, packet));
}

void sim_client_sent(sim_client *client, size_t size)
{
    g_byte_array_remove_range(client->out, 0, (guint)size);
    client->fleet->held_bytes -= size;
}

/* The pcap gets the CONNECT without its password. */
void sim_client_open(sim_client *client)
{
    sim_fleet *fleet = client->fleet;
    mqtt_packet connect = {.type = MQTT_CONNECT,
                           .clean = true,
                           .keep_alive_seconds = KEEP_ALIVE_SECONDS,
                           .client_id = bytes_of_text(client->seat->id)};
    if (fleet->username)
        connect.username = bytes_of_text(fleet->username);
    if (fleet->tap)
        sim_tap_open(fleet->tap, &client->link, fleet->now_us);
    observe(client, true, append_packet(g_byte_array_set_size(fleet->scratch, 0), &connect));
    if (fleet->username && fleet->password)
        connect.password = bytes_of_text(fleet->password);
    queue_packet(client, &connect);
    client->state = CLIENT_JOINING;
}

void sim_client_ping(sim_client *client)
{
    if (client->state == CLIENT_READY)
        send_packet(client, &(mqtt_packet){.type = MQTT_PINGREQ});
}

static unsigned flight_of(const sim_client *client, uint16_t id)
{
    unsigned index = 0;
    while (index < client->in_flight && client->flights[index].id != id)
        index++;
    return index;
}

static void launch(sim_client *client, const sim_message *message)
{
    if (message->qos) {
        do
            client->last_id = (uint16_t)(client->last_id % UINT16_MAX + 1);
        while (flight_of(client, client->last_id) < client->in_flight);
        client->flights[client->in_flight].id = client->last_id;
        client->flights[client->in_flight++].due_us = message->time_us;
        client->fleet->outstanding++;
    }
    uint64_t frame =
        send_packet(client, &(mqtt_packet){.type = MQTT_PUBLISH,
                                           .id = message->qos ? client->last_id : 0,
                                           .topic = bytes_of_text(message->topic),
                                           .qos = message->qos,
                                           .retain = message->part && message->part->retain,
                                           .payload = message->payload});
    if (message->part)
        fleet_note_published(client, message, frame);
}

static void keep_waiting(sim_client *client, const sim_message *message)
{
    size_t size = sizeof(waiting_message) + strlen(message->topic) + 1 + message->payload.size;
    waiting_message *copy = g_malloc(size);
    *copy = (waiting_message){*message, size};
    copy->message.topic = copy->data;
    copy->message.payload.data = memcpy(g_stpcpy(copy->data, message->topic) + 1,
                                        message->payload.data, message->payload.size);
    g_queue_push_tail(&client->waiting, copy);
    client->fleet->held_bytes += size;
    client->fleet->outstanding++;
}

static waiting_message *take_waiting(sim_client *client)
{
    waiting_message *next = g_queue_pop_head(&client->waiting);
    client->fleet->held_bytes -= next->size;
    client->fleet->outstanding--;
    return next;
}

void client_publish(sim_client *client, const sim_message *message)
{
    sim_fleet *fleet = client->fleet;
    if (client->state != CLIENT_READY || client->out->len > MAX_UNSENT_BYTES ||
        fleet->held_bytes > MAX_HELD_BYTES)
        fleet->figures.skipped += message->part != NULL;
    else if (client->in_flight == FLEET_WINDOW)
        keep_waiting(client, message);
    else
        launch(client, message);
}

static void land(sim_client *client, uint16_t id)
{
    sim_fleet *fleet = client->fleet;
    unsigned index = flight_of(client, id);
    if (index == client->in_flight)
        return;
    fleet->figures.acknowledged++;
    fleet->outstanding--;
    sim_figures_delay(&fleet->figures, DELAY_ACKNOWLEDGED, client->flights[index].due_us,
                      fleet_time(fleet));
    client->flights[index] = client->flights[--client->in_flight];
    while (client->waiting.length && client->in_flight < FLEET_WINDOW) {
        g_autofree waiting_message *next = take_waiting(client);
        launch(client, &next->message);
    }
}

static void become_ready(sim_client *client)
{
    client->state = CLIENT_READY;
    client->fleet->figures.clients++;
    client->fleet->ready++;
}

/* MQTT 3.1.1, section 3.2.2.3. A broker need take no id but one of up to 23 letters and digits. */
static const char *advice_on(uint8_t code)
{
    static const char *const advice[] = {
        [1] = "let it accept MQTT 3.1.1",
        [2] = "it does not take that client id, so give the row a shorter name",
        [3] = "it is unavailable, or has too many clients",
        [4] = "check --username and --password-file",
        [5] = "check --username and --password-file, and its access list",
    };
    return code < G_N_ELEMENTS(advice) ? advice[code] : "see its log";
}

static void on_connack(sim_client *client, const mqtt_packet *packet)
{
    const GArray *filters = client->seat->filters;
    if (packet->code) {
        error_format(&client->fleet->failure, FERRULE_DENIED,
                     "the broker refused %s with code %u; %s", client->seat->id, packet->code,
                     advice_on(packet->code));
        return;
    }
    g_autoptr(GByteArray) list = g_byte_array_new();
    for (guint i = 0; i < filters->len; i++) {
        const sim_filter *entry = &g_array_index(filters, sim_filter, i);
        bytes_writer out = buffer_extend(list, strlen(entry->filter) + 3);
        mqtt_write_filter(&out, MQTT_SUBSCRIBE,
                          (mqtt_filter){bytes_of_text(entry->filter), entry->qos});
        buffer_keep(list, &out);
    }
    if (filters->len)
        send_packet(client, &(mqtt_packet){.type = MQTT_SUBSCRIBE,
                                           .id = ++client->last_id,
                                           .payload = bytes_of_array(list)});
    else
        become_ready(client);
}

static void on_suback(sim_client *client, const mqtt_packet *packet)
{
    if (memchr(packet->payload.data, SUBSCRIPTION_REFUSED, packet->payload.size))
        error_format(&client->fleet->failure, FERRULE_DENIED,
                     "the broker refused a subscription of %s; check its access list",
                     client->seat->id);
    become_ready(client);
}

mqtt_type sim_acknowledgement_of(const mqtt_packet *packet)
{
    static const mqtt_type by_qos[] = {0, MQTT_PUBACK, MQTT_PUBREC};
    static const mqtt_type by_type[MQTT_AUTH + 1] = {
        [MQTT_PUBREC] = MQTT_PUBREL, [MQTT_PUBREL] = MQTT_PUBCOMP};
    return packet->type == MQTT_PUBLISH ? by_qos[packet->qos] : by_type[packet->type];
}

static void answer(sim_client *client, const mqtt_packet *packet)
{
    mqtt_type type = packet->type, reply = sim_acknowledgement_of(packet);
    if (reply)
        send_packet(client, &(mqtt_packet){.type = reply, .id = packet->id});
    if (type == MQTT_PUBLISH)
        fleet_note_delivery(client, packet);
    else if (type == MQTT_PUBACK || type == MQTT_PUBCOMP)
        land(client, packet->id);
    else if (type == MQTT_CONNACK && client->state == CLIENT_JOINING)
        on_connack(client, packet);
    else if (type == MQTT_SUBACK && client->state == CLIENT_JOINING)
        on_suback(client, packet);
}

bool sim_client_receive(sim_client *client, bytes data)
{
    GByteArray *in = client->in;
    bool continues = in->len > 0;
    if (continues)
        buffer_append(in, data);
    bytes_reader stream = {.rest = continues ? bytes_of_array(in) : data};
    mqtt_head head;
    mqtt_head_result result;
    while ((result = mqtt_head_read(stream.rest, &head)) == MQTT_HEAD_READ &&
           head.size + head.body_size <= stream.rest.size) {
        bytes whole = bytes_read(&stream, head.size + head.body_size);
        mqtt_packet packet;
        if (!mqtt_packet_parse(&head, (bytes){whole.data + head.size, head.body_size}, MQTT_3_1_1,
                               &packet))
            return false;
        observe(client, false, whole);
        answer(client, &packet);
    }
    if (continues)
        g_byte_array_remove_range(in, 0, in->len - (guint)stream.rest.size);
    else
        buffer_append(in, stream.rest);
    return result != MQTT_HEAD_MALFORMED && in->len <= MAX_INCOMING_BYTES;
}

void sim_client_close(sim_client *client, bool lost)
{
    sim_fleet *fleet = client->fleet;
    if (client->state == CLIENT_UNOPENED || client->state == CLIENT_CLOSED)
        return;
    if (lost)
        sim_client_sent(client, client->out->len);
    else
        send_packet(client, &(mqtt_packet){.type = MQTT_DISCONNECT});
    if (fleet->tap)
        sim_tap_close(fleet->tap, &client->link, fleet->now_us);
    for (; client->waiting.length; fleet->figures.skipped++)
        g_free(take_waiting(client));
    fleet->outstanding -= client->in_flight;
    fleet->figures.lost_clients += lost;
    fleet->ready -= client->state == CLIENT_READY;
    client->state = CLIENT_CLOSED;
}
