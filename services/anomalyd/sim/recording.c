#include "services/anomalyd/sim/recording.h"

#include "common/sdk/core/topic.h"
#include "services/anomalyd/traffic/capture/publications.h"

enum { PART_COST = 512 };

typedef struct {
    const recording_options *options;
    sim_scenario *scenario;
    publications *sources;
    GHashTable *parts; /* client and topic -> the part's position, from 1 */
    bool has_started;
    int64_t first_us;
    size_t held_bytes;
} recorder;

/* A replay has a part for each client; the empirical model, for each client and topic. */
static sim_part *part_for(recorder *tape, sim_role role, const char *client, const char *topic)
{
    sim_scenario *scenario = tape->scenario;
    bool by_topic = role == ROLE_SUBSCRIBER || tape->options->timing == TIMING_EMPIRICAL;
    g_autofree char *key =
        g_strdup_printf("%u %zu %s%s", role, strlen(client), client, by_topic ? topic : "");
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(tape->parts, key));
    if (!position) {
        g_autofree char *name = g_utf8_make_valid(client, -1);
        const sim_part part = {.name = g_string_chunk_insert_const(
                                   scenario->texts, topic_is_valid(name) ? name : "unnamed"),
                               .role = role,
                               .count = tape->options->copies,
                               .topic = g_string_chunk_insert_const(scenario->texts, topic),
                               .timing = tape->options->timing,
                               .end_us = INT64_MAX,
                               .script = g_array_new(FALSE, FALSE, sizeof(sim_line))};
        position = g_array_append_val(scenario->parts, part)->len;
        tape->held_bytes += PART_COST + strlen(key);
        g_hash_table_insert(tape->parts, g_steal_pointer(&key), GUINT_TO_POINTER(position));
    }
    return &g_array_index(scenario->parts, sim_part, position - 1);
}

static void note_subscriptions(recorder *tape, const capture_event *event)
{
    bytes_reader payload = {.rest = event->packet.payload};
    for (mqtt_filter entry; mqtt_next_filter(&payload, MQTT_SUBSCRIBE, &entry);) {
        g_autofree char *filter = g_strndup((const char *)entry.filter.data, entry.filter.size);
        if (topic_filter_is_valid(filter) && !topic_is_internal(filter) && *filter != '$')
            part_for(tape, ROLE_SUBSCRIBER, event->client, filter)->qos = MIN(entry.options & 3, 2);
    }
}

static void note_publication(recorder *tape, const capture_event *event)
{
    sim_scenario *scenario = tape->scenario;
    bytes payload = event->packet.payload;
    if (!tape->has_started)
        tape->first_us = event->time_us;
    tape->has_started = true;
    double time_us = (double)(event->time_us - tape->first_us) / tape->options->speed;
    const char *copy = g_string_chunk_insert_len(scenario->texts, (const char *)payload.data,
                                                 (gssize)payload.size);
    /* Time never runs backward in a script, even if it does in the capture. */
    scenario->duration_us = MAX(scenario->duration_us, (int64_t)MIN(time_us, 1e18));
    const sim_line line = {scenario->duration_us,
                           g_string_chunk_insert_const(scenario->texts, event->topic),
                           {(const uint8_t *)copy, payload.size},
                           MIN(event->size, SIM_MAX_PAYLOAD),
                           event->packet.qos};
    const char *client = event->from_client ? event->client : "unseen-publisher";
    g_array_append_val(part_for(tape, ROLE_SENSOR, client, event->topic)->script, line);
    tape->held_bytes += sizeof line + payload.size + strlen(event->topic);
}

static void on_packet(void *context, const capture_event *event)
{
    recorder *tape = context;
    if (tape->held_bytes > RECORDING_MAX_BYTES)
        return;
    if (event->packet.type == MQTT_SUBSCRIBE)
        note_subscriptions(tape, event);
    else if (publications_admit(tape->sources, event) && topic_is_valid(event->topic))
        note_publication(tape, event);
}

/* A topic that was heard once has no gaps to draw from, and comes at random, once in that time. */
static void set_mean_intervals(sim_scenario *scenario)
{
    for (guint i = 0; i < scenario->parts->len; i++) {
        sim_part *part = &g_array_index(scenario->parts, sim_part, i);
        part->interval_us = (double)scenario->duration_us / MAX(part->script->len, 1);
    }
}

sim_scenario *recording_load(const char *path, const recording_options *options,
                             ferrule_error *error)
{
    g_autoptr(sim_scenario) scenario = sim_scenario_new();
    g_autoptr(publications) sources = publications_new();
    g_autoptr(GHashTable) parts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    recorder tape = {.options = options, .scenario = scenario, .sources = sources, .parts = parts};
    capture_options reading = {.on_packet = on_packet, .context = &tape};
    capture_summary summary;
    if (!capture_set_port(&reading, options->port, error) ||
        !capture_read(path, &reading, &summary, error) || !capture_review(path, &summary, error))
        return NULL;
    if (!tape.has_started || tape.held_bytes > RECORDING_MAX_BYTES) {
        error_format(error, FERRULE_INVALID, "%s has %s", path,
                     tape.has_started ? "over 1 GiB of messages; cut it down with editcap"
                                      : "no published message; capture for longer");
        return NULL;
    }
    scenario->duration_us =
        MAX(scenario->duration_us + 1, options->timing == TIMING_EMPIRICAL ? G_USEC_PER_SEC : 0);
    set_mean_intervals(scenario);
    return g_steal_pointer(&scenario);
}
