#include "services/anomalyd/sim/offline.h"

#include <math.h>

#include "common/sdk/core/topic.h"
#include "common/sdk/member/buffer.h"

#define START_US (INT64_C(1735689600) * G_USEC_PER_SEC) /* the first moment of 2025 */

typedef struct {
    sim_client *client;
    uint16_t last_id;
} subscriber;

typedef struct {
    sim_fleet *fleet;
    GArray *subscribers;
    GByteArray *taken, *reply;
    GString *topic;
} model;

static void reply(model *broker, sim_client *client, const mqtt_packet *packet)
{
    bytes_writer out =
        buffer_extend(g_byte_array_set_size(broker->reply, 0), mqtt_packet_room(packet));
    mqtt_packet_write(&out, MQTT_3_1_1, packet);
    if (!sim_client_receive(client, bytes_written(&out)))
        g_assert_not_reached();
}

/* The highest among the filters that match; -1 if none does. */
static int granted_qos(const sim_seat *seat, const char *topic)
{
    int qos = -1;
    for (guint i = 0; i < seat->filters->len; i++) {
        const sim_filter *entry = &g_array_index(seat->filters, sim_filter, i);
        if (entry->qos > qos && topic_matches(entry->filter, topic))
            qos = entry->qos;
    }
    return qos;
}

static void deliver(model *broker, const mqtt_packet *publication)
{
    g_string_append_len(g_string_truncate(broker->topic, 0), (const char *)publication->topic.data,
                        (gssize)publication->topic.size);
    for (guint i = 0; i < broker->subscribers->len; i++) {
        subscriber *to = &g_array_index(broker->subscribers, subscriber, i);
        int qos = MIN(granted_qos(to->client->seat, broker->topic->str), publication->qos);
        if (qos > 0)
            to->last_id = (uint16_t)(to->last_id % UINT16_MAX + 1);
        if (qos >= 0)
            reply(broker, to->client,
                  &(mqtt_packet){.type = MQTT_PUBLISH,
                                 .id = qos ? to->last_id : 0,
                                 .topic = publication->topic,
                                 .qos = (uint8_t)qos,
                                 .payload = publication->payload});
    }
}

static void grant_subscriptions(model *broker, sim_client *client, uint16_t id)
{
    const GArray *filters = client->seat->filters;
    g_autoptr(GByteArray) codes = g_byte_array_new();
    for (guint i = 0; i < filters->len; i++)
        g_byte_array_append(codes, &g_array_index(filters, sim_filter, i).qos, 1);
    g_array_append_vals(broker->subscribers, &(subscriber){.client = client}, 1);
    reply(broker, client,
          &(mqtt_packet){.type = MQTT_SUBACK, .id = id, .payload = bytes_of_array(codes)});
}

static void serve(model *broker, sim_client *client, const mqtt_packet *packet)
{
    mqtt_type type = packet->type == MQTT_CONNECT ? MQTT_CONNACK : sim_acknowledgement_of(packet);
    if (type)
        reply(broker, client, &(mqtt_packet){.type = type, .id = packet->id});
    if (packet->type == MQTT_PUBLISH)
        deliver(broker, packet);
    if (packet->type == MQTT_SUBSCRIBE)
        grant_subscriptions(broker, client, packet->id);
}

/* Until nobody has anything more to say. */
static void settle(model *broker)
{
    for (sim_client *client; (client = sim_fleet_take_pending(broker->fleet));) {
        buffer_append(g_byte_array_set_size(broker->taken, 0), bytes_of_array(client->out));
        sim_client_sent(client, client->out->len);
        bytes_reader stream = {.rest = bytes_of_array(broker->taken)};
        for (mqtt_head head; mqtt_head_read(stream.rest, &head) == MQTT_HEAD_READ;) {
            mqtt_packet packet;
            bytes_read(&stream, head.size);
            if (mqtt_packet_parse(&head, bytes_read(&stream, head.body_size), MQTT_3_1_1, &packet))
                serve(broker, client, &packet);
        }
    }
}

/* With no broker to hold it back, nothing else would keep a slip in a scenario from filling the
 * disk. Every message is matched against every subscriber. */
static bool is_within_limits(const sim_fleet *fleet, ferrule_error *error)
{
    sim_volume volume = sim_scenario_volume(fleet->scenario);
    double subscribers = 0;
    for (size_t i = 0; i < fleet->count; i++)
        subscribers += fleet->clients[i].seat->filters->len > 0;
    const struct {
        double amount;
        int power;
        const char *unit;
    } limits[] = {{volume.messages, 8, "messages"},
                  {volume.payload_bytes, 11, "bytes"},
                  {volume.messages * subscribers, 10, "messages times subscribers"}};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (limits[i].amount > pow(10, limits[i].power))
            return error_set(error, FERRULE_INVALID,
                             "that is %.3g %s, and --offline makes at most 1e%d; shorten it",
                             limits[i].amount, limits[i].unit, limits[i].power);
    return true;
}

bool sim_run_offline(sim_fleet *fleet, progress *bar, ferrule_error *error)
{
    const sim_scenario *scenario = fleet->scenario;
    if (fleet->key_seats->len)
        return error_set(error, FERRULE_INVALID,
                         "sealing needs keys from a deployment; leave out --offline, or identity");
    if (!is_within_limits(fleet, error))
        return false;
    g_autoptr(GArray) subscribers = g_array_new(FALSE, FALSE, sizeof(subscriber));
    g_autoptr(GByteArray) taken = g_byte_array_new(), replies = g_byte_array_new();
    g_autoptr(GString) topic = g_string_new(NULL);
    model broker = {fleet, subscribers, taken, replies, topic};

    fleet->now_us = START_US;
    for (size_t i = 0; i < fleet->count; i++) {
        sim_client_open(&fleet->clients[i]);
        settle(&broker);
    }
    fleet->start_us = START_US;
    for (int64_t due_us; (due_us = sim_schedule_peek(fleet->schedule)) != INT64_MAX;) {
        fleet->now_us = START_US + due_us;
        sim_fleet_step(fleet);
        settle(&broker);
        if (fleet->figures.published % 4096 == 0)
            progress_show(bar, (double)due_us / (double)scenario->duration_us, "simulating");
    }
    fleet->now_us = START_US + scenario->duration_us;
    for (size_t i = 0; i < fleet->count; i++)
        sim_client_close(&fleet->clients[i], false);
    return true;
}
