#include "common/io/report/grid.h"
#include "common/runtime/command.h"
#include "common/runtime/config.h"
#include "common/runtime/times.h"
#include "services/anomalyd/traffic/capture/publications.h"
#include "services/anomalyd/traffic/commands.h"
#include "services/anomalyd/traffic/watch.h"

enum { MAX_INCIDENTS = 100 * 1000, FIRST_FAILURE_CODE = 0x80 };

typedef struct {
    int port, max_topics;
    char *learn, *word2vec, *names;

    traffic_options settings;
    publications *sources;
    GHashTable *watches; /* broker -> traffic_watch */
    const char *broker;  /* of the packet being read */
    json_t *incidents;   /* by id, in the order they opened */
    uint64_t messages, left_out;
} scan;

static json_t *json_texts(char **texts)
{
    json_t *array = json_array();
    for (; *texts; texts++)
        json_array_append_new(array, json_string(*texts));
    return array;
}

static void on_incident(void *context, const traffic_incident *found)
{
    scan *job = context;
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, found->id);
    if (json_object_size(job->incidents) == MAX_INCIDENTS && !json_object_get(job->incidents, id)) {
        job->left_out++;
        return;
    }
    json_object_set_new(job->incidents, id,
                        json_pack("{ss ss ss ss so so sI sf sI sI sI ss}", "kind",
                                  traffic_kind_name(found->kind), "measure", found->measure,
                                  "broker", job->broker, "topic", found->topic, "topics",
                                  json_texts(found->topics), "senders", json_texts(found->senders),
                                  "messages", (json_int_t)found->messages, "bit_rate",
                                  found->bit_rate, "began_ms", (json_int_t)found->began_us / 1000,
                                  "opened_ms", (json_int_t)found->opened_us / 1000, "closed_ms",
                                  (json_int_t)found->closed_us / 1000, "reason", found->reason));
}

/* NULL past the limit on brokers. */
static traffic_watch *watch_of(scan *job, const char *broker)
{
    traffic_watch *watch = g_hash_table_lookup(job->watches, broker);
    if (!watch && g_hash_table_size(job->watches) < TRAFFIC_MAX_BROKERS)
        g_hash_table_insert(job->watches, g_strdup(broker),
                            watch = traffic_watch_new(&job->settings));
    job->left_out += !watch;
    return watch;
}

/* Only MQTT 5 tells a publisher of a refusal. */
static bool is_refusal(const capture_event *event)
{
    const mqtt_packet *packet = &event->packet;
    if (packet->type == MQTT_CONNACK)
        return packet->code != 0;
    return !event->from_client && (packet->type == MQTT_PUBACK || packet->type == MQTT_PUBREC) &&
           packet->code >= FIRST_FAILURE_CODE;
}

static void on_packet(void *context, const capture_event *event)
{
    scan *job = context;
    bool refused = is_refusal(event);
    traffic_watch *watch =
        refused || publications_admit(job->sources, event) ? watch_of(job, event->broker) : NULL;
    job->broker = event->broker;
    if (watch && refused) {
        g_autofree char *reason = g_strdup_printf("the broker's code %u", event->packet.code);
        bool of_join = event->packet.type == MQTT_CONNACK;
        traffic_watch_refuse(
            watch, &(traffic_refusal){event->time_us,
                                      of_join ? TRAFFIC_DENIED_JOINS : TRAFFIC_REFUSED_FRAMES, NULL,
                                      event->client, reason, 1});
    } else if (watch) {
        job->messages++;
        traffic_watch_see(watch, &(traffic_sighting){event->time_us, event->topic,
                                                     event->from_client ? event->client : NULL,
                                                     event->size});
    }
}

/* Closing every incident gives each its final figures. Returns the number of topics. */
static uint64_t finish(scan *job, bool *learning)
{
    uint64_t topics = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, job->watches);
    for (void *broker, *watch; g_hash_table_iter_next(&all, &broker, &watch);) {
        job->broker = broker;
        traffic_watch_advance(watch, INT64_MAX);
        traffic_totals totals = traffic_watch_totals(watch);
        topics += totals.baseline_topics + totals.newcomer_topics + totals.forgotten_topics;
        job->left_out += totals.withheld_incidents;
        *learning |= totals.learning;
    }
    return topics;
}

static const char *text_of(const json_t *incident, const char *key)
{
    return json_string_value(json_object_get(incident, key));
}

static void print_incidents(const scan *job, const command_line *line)
{
    g_autoptr(grid) table = grid_new("opened|kind|topic|reason");
    const char *id;
    json_t *incident;
    json_object_foreach (job->incidents, id, incident) {
        if (line->json)
            command_print_json(json_incref(incident));
        else
            grid_add_row(
                table,
                times_format(json_integer_value(json_object_get(incident, "opened_ms"))).text,
                text_of(incident, "kind"), text_of(incident, "topic"), text_of(incident, "reason"),
                NULL);
    }
    if (grid_rows(table) > 1)
        grid_print(table, stdout);
}

static void print_summary(scan *job, command_line *line, const capture_summary *read)
{
    bool learning = false;
    uint64_t topics = finish(job, &learning);
    size_t count = json_object_size(job->incidents);
    g_auto(GStrv) caveats = capture_caveats(read);
    bool is_partial = *caveats || learning || job->left_out || !job->messages;
    if (learning)
        fprintf(
            stderr,
            "ferrule: a broker's traffic lasts under %u s, too short to learn its usual rates\n",
            job->settings.learn_seconds);
    if (job->left_out)
        fprintf(stderr, "ferrule: some was left out, at the limits on brokers and incidents\n");
    print_incidents(job, line);
    line->findings = count > 0;
    command_report(
        line,
        json_pack("{s{ss sI sI sI sI sI sI sb sI so}}", "summary", "verdict",
                  count        ? "findings"
                  : is_partial ? "undetermined"
                               : "clean",
                  "incidents", (json_int_t)count, "frames", (json_int_t)read->frames, "packets",
                  (json_int_t)read->packets, "messages", (json_int_t)job->messages, "topics",
                  (json_int_t)topics, "connections", (json_int_t)read->connections, "truncated",
                  read->truncated, "tls_connections", (json_int_t)read->tls_connections, "caveats",
                  json_texts(caveats)),
        "%zu incident(s) in %" G_GUINT64_FORMAT " message(s) on %" G_GUINT64_FORMAT " topic(s)%s",
        count, job->messages, topics, is_partial ? "; the rest is undetermined" : "");
}

static bool run(command_line *line, void *context, ferrule_error *error)
{
    scan *job = context;
    job->settings = (traffic_options){.max_topics = (uint32_t)job->max_topics,
                                      .learn_seconds = TRAFFIC_DEFAULT_LEARN_SECONDS,
                                      .on_incident = on_incident,
                                      .context = job};
    if (job->max_topics < 1)
        return error_set(error, FERRULE_INVALID, "--max-topics is 1 or more");
    if (job->learn &&
        !times_parse_length("--learn", job->learn, &job->settings.learn_seconds, error))
        return false;
    if (job->names && !config_read_choice(traffic_names_choices, "--names", job->names,
                                          &job->settings.names, error))
        return false;
    g_autoptr(word_vectors) meanings =
        job->word2vec ? word_vectors_load(job->word2vec, TRAFFIC_MAX_WORDS, error) : NULL;
    if (job->word2vec && !(job->settings.meanings = meanings))
        return false;
    g_autoptr(publications) sources = job->sources = publications_new();
    g_autoptr(json_t) incidents = job->incidents = json_object();
    g_autoptr(GHashTable) watches = job->watches =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)traffic_watch_free);
    capture_options options = {.on_packet = on_packet, .context = job};
    capture_summary read;
    if (!capture_set_port(&options, job->port, error) ||
        !capture_read(line->operands[0], &options, &read, error) ||
        !capture_review(line->operands[0], &read, error))
        return false;
    print_summary(job, line, &read);
    return true;
}

int traffic_scan_command(int argc, char **argv)
{
    scan job = {.max_topics = TRAFFIC_DEFAULT_TOPICS};
    const GOptionEntry options[] = {
        CAPTURE_PORT_OPTION(&job.port),
        {"learn", 0, 0, G_OPTION_ARG_STRING, &job.learn,
         "Take the rates in this much of the start as usual (default: 5s)", "DURATION"},
        {"max-topics", 0, 0, G_OPTION_ARG_INT, &job.max_topics,
         "The size of each broker's baseline (default: 100000)", "N"},
        {"names", 0, 0, G_OPTION_ARG_STRING, &job.names,
         "Which new topics to report: certain (default), suspect, cosine or none", "TEST"},
        {"word2vec", 0, 0, G_OPTION_ARG_FILENAME, &job.word2vec,
         "Recognise synonyms with these word vectors", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule traffic scan", "FILE",
        "Finds floods, covert channels, counterfeit topics and bursts of refusals in a pcap or\n"
        "pcapng file, as anomalyd does live. Exits with 1 if it finds any.",
        "ferrule traffic scan plant.pcap", options};
    return command_run(&syntax, argc, argv, run, &job);
}
