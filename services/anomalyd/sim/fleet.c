#include <zlib.h>

#include "common/io/report/grid.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/buffer.h"
#include "services/anomalyd/sim/fleet_private.h"

enum { SENT_SLOTS = 1 << 20, TELLING_BYTES = 64 };

/* When the latest messages were due, by a hash of topic and payload. A delivery whose slot has been
 * taken by another message is counted, and not timed. */
struct sent_table {
    struct {
        uint32_t hash;
        int64_t due_us;
    } slots[SENT_SLOTS];
};

static uint32_t hash_message(bytes topic, bytes payload)
{
    uLong hash = crc32(1, topic.data, (uInt)topic.size);
    return (uint32_t)crc32(hash, payload.data, (uInt)MIN(payload.size, TELLING_BYTES));
}

static void write_label(const sim_client *client, const sim_message *message, uint64_t frame)
{
    const sim_fleet *fleet = client->fleet;
    g_autoptr(GString) row = g_string_sized_new(256);
    g_string_printf(row, "%" G_GUINT64_FORMAT ",%" G_GINT64_FORMAT ".%06d,", frame,
                    fleet->now_us / G_USEC_PER_SEC, (int)(fleet->now_us % G_USEC_PER_SEC));
    grid_append_csv_cell(row, client->seat->id);
    grid_append_csv_cell(g_string_append_c(row, ','), message->topic);
    fprintf(fleet->labels, "%s,%u,%zu,%s,%s\n", row->str, message->qos, message->payload.size,
            sim_part_label(message->part), (const char *[]){"", "0", "1"}[message->bit + 1]);
}

void fleet_note_published(sim_client *client, const sim_message *message, uint64_t frame)
{
    sim_fleet *fleet = client->fleet;
    fleet->figures.published++;
    if (fleet->sent) {
        uint32_t hash = hash_message(bytes_of_text(message->topic), message->payload);
        fleet->sent->slots[hash % SENT_SLOTS].hash = hash;
        fleet->sent->slots[hash % SENT_SLOTS].due_us = message->time_us;
    }
    if (fleet->labels)
        write_label(client, message, frame);
}

/* A retained message is from before the run. */
void fleet_note_delivery(sim_client *client, const mqtt_packet *packet)
{
    sim_fleet *fleet = client->fleet;
    if (client->member) {
        ferrule_member_key_message(client->member, fleet->now_us / 1000, packet->payload.data,
                                   packet->payload.size);
        return;
    }
    if (packet->retain || !fleet->sent)
        return;
    fleet->figures.delivered++;
    uint32_t hash = hash_message(packet->topic, packet->payload);
    if (fleet->sent->slots[hash % SENT_SLOTS].hash == hash)
        sim_figures_delay(&fleet->figures, DELAY_DELIVERED,
                          fleet->sent->slots[hash % SENT_SLOTS].due_us, fleet_time(fleet));
    if (client->seat->receiver)
        covert_receive(client->seat->receiver, packet->topic, fleet->now_us);
}

static void send_key_request(void *transport, const uint8_t *request, size_t size)
{
    client_publish(transport,
                   &(sim_message){.topic = TOPIC_KEY_REQUEST, .payload = {request, size}});
}

static sim_client *add_client(sim_fleet *fleet, const sim_seat *seat)
{
    sim_client *client = &fleet->clients[fleet->count];
    *client = (sim_client){.fleet = fleet,
                           .seat = seat,
                           .out = g_byte_array_new(),
                           .in = g_byte_array_new(),
                           .link = {.number = (uint32_t)fleet->count++}};
    return client;
}

/* All devices of one identity seal through one member, whose key messages have a connection of
 * their own. That goes to the run's broker, whichever one the identity's file names. */
static bool add_key_client(sim_fleet *fleet, const char *identity, ferrule_error *error)
{
    sim_seat *seat = sim_seat_new(g_strdup_printf("sim-keys+%u", fleet->key_seats->len + 1), NULL);
    g_ptr_array_add(fleet->key_seats, seat);
    sim_client *client = add_client(fleet, seat);
    const ferrule_member_options options = {
        .send_key_request = send_key_request, .transport = client, .keep_no_state = true};
    if (!(client->member = ferrule_member_new(identity, &options, g_get_real_time() / 1000, error)))
        return false;
    g_autofree char *replies =
        g_strdup_printf(TOPIC_KEY_REPLY "%u", ferrule_member_number(client->member));
    sim_seat_subscribe(seat, replies, 0);
    sim_seat_subscribe(seat, TOPIC_KEY_NOTICE, 0);
    g_hash_table_insert(fleet->members, (char *)identity, client->member);
    return true;
}

sim_fleet *sim_fleet_new(const sim_scenario *scenario, ferrule_error *error)
{
    sim_schedule *schedule = sim_schedule_new(scenario, error);
    if (!schedule)
        return NULL;
    const GPtrArray *seats = sim_schedule_seats(schedule);
    g_autoptr(sim_fleet) fleet = g_new(sim_fleet, 1);
    *fleet = (sim_fleet){.scenario = scenario,
                         .schedule = schedule,
                         .clients = g_new(sim_client, seats->len + scenario->parts->len),
                         .pending = g_ptr_array_new(),
                         .key_seats = g_ptr_array_new_with_free_func((GDestroyNotify)sim_seat_free),
                         .members = g_hash_table_new(g_str_hash, g_str_equal),
                         .start_us = INT64_MAX,
                         .scratch = g_byte_array_new()};
    sim_figures_init(&fleet->figures, scenario);
    for (guint i = 0; i < seats->len; i++)
        if (add_client(fleet, seats->pdata[i])->seat->filters->len && !fleet->sent)
            fleet->sent = g_new0(sent_table, 1);
    for (guint i = 0; i < scenario->parts->len; i++) {
        const sim_part *part = &g_array_index(scenario->parts, sim_part, i);
        if (part->identity && part->role != ROLE_SUBSCRIBER &&
            !g_hash_table_contains(fleet->members, part->identity) &&
            !add_key_client(fleet, part->identity, error))
            return NULL;
    }
    return g_steal_pointer(&fleet);
}

void sim_fleet_free(sim_fleet *fleet)
{
    for (sim_client *client = fleet->clients; client < fleet->clients + fleet->count; client++) {
        g_clear_pointer(&client->member, ferrule_member_free);
        g_queue_clear_full(&client->waiting, g_free);
        g_byte_array_unref(client->in);
        g_byte_array_unref(client->out);
    }
    if (fleet->labels)
        fclose(fleet->labels);
    g_clear_pointer(&fleet->tap, sim_tap_free);
    sim_figures_clear(&fleet->figures);
    g_free(fleet->sent);
    g_byte_array_unref(fleet->scratch);
    g_hash_table_unref(fleet->members);
    g_ptr_array_unref(fleet->key_seats);
    g_ptr_array_unref(fleet->pending);
    g_free(fleet->clients);
    sim_schedule_free(fleet->schedule);
    g_free(fleet);
}

/* Only a key that is on its way is worth waiting for. */
static void note_trouble(sim_fleet *fleet, const ferrule_error *trouble)
{
    if (trouble->status != FERRULE_UNREACHABLE)
        fleet->failure = *trouble;
}

bool sim_fleet_tend_keys(sim_fleet *fleet)
{
    bool all_ready = true;
    for (size_t i = fleet->count - fleet->key_seats->len; i < fleet->count; i++) {
        sim_client *client = &fleet->clients[i];
        ferrule_error trouble;
        if (client->state == CLIENT_READY)
            ferrule_member_tick(client->member, fleet->now_us / 1000);
        if (!ferrule_member_ready(client->member, &trouble)) {
            note_trouble(fleet, &trouble);
            all_ready = false;
        }
    }
    return all_ready;
}

static bool seal(sim_fleet *fleet, sim_message *message)
{
    ferrule_error trouble;
    uint8_t *frame =
        g_byte_array_set_size(fleet->scratch, (guint)message->payload.size + FERRULE_MAX_OVERHEAD)
            ->data;
    size_t size = ferrule_member_seal(g_hash_table_lookup(fleet->members, message->part->identity),
                                      fleet->now_us / 1000, message->topic, message->payload.data,
                                      message->payload.size, frame, &trouble);
    if (!size)
        note_trouble(fleet, &trouble);
    message->payload = (bytes){frame, size};
    return size != 0;
}

void sim_fleet_step(sim_fleet *fleet)
{
    sim_message message;
    sim_schedule_next(fleet->schedule, &message);
    if (!message.part->identity || seal(fleet, &message))
        client_publish(&fleet->clients[message.seat], &message);
    else
        fleet->figures.skipped++;
}

sim_client *sim_fleet_take_pending(sim_fleet *fleet)
{
    GPtrArray *pending = fleet->pending;
    sim_client *client = pending->len ? g_ptr_array_steal_index(pending, pending->len - 1) : NULL;
    if (client)
        client->is_pending = false;
    return client;
}
