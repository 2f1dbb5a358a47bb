/* Checks on the bridge's brokers, made with the bridge's logins under client ids of their own. */
#include "common/runtime/survey.h"
#include "common/sdk/core/topic.h"
#include "services/cli/doctor.h"
#include "services/cli/site.h"

#define DROPPED_TOPIC "$SYS/broker/publish/messages/dropped"
#define STORED_TOPIC "$SYS/broker/store/messages/count"
#define QUEUE_FIX                                                                                  \
    "raise its queue for absent subscribers; in mosquitto.conf: max_queued_messages 1000000"

enum {
    WAIT_MS = 2 * DOCTOR_WAIT_SECONDS * 1000,
    POLL_MS = 10,
    USUAL_QUEUE = 1000, /* Mosquitto's and EMQX's default */
    PROBE_MESSAGES = USUAL_QUEUE + 100,
    END_MARKS = 30,
    END_MARK_MS = 200,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(mqtt_link, mqtt_link_free)

typedef struct {
    _Atomic int64_t dropped, stored; /* the broker's own counts; -1 until it tells */
    _Atomic int64_t probes;
    _Atomic bool ended;
} hearing;

static void on_message(void *context, const char *topic, bytes payload, int qos G_GNUC_UNUSED,
                       bool retained G_GNUC_UNUSED)
{
    hearing *heard = context;
    g_autofree char *text = g_strndup((const char *)payload.data, payload.size);
    if (!text)
        return;
    if (strcmp(topic, DROPPED_TOPIC) == 0)
        heard->dropped = g_ascii_strtoll(text, NULL, 10);
    else if (strcmp(topic, STORED_TOPIC) == 0)
        heard->stored = g_ascii_strtoll(text, NULL, 10);
    else if (strcmp(text, "end") == 0)
        heard->ended = true;
    else
        heard->probes++;
}

/* `filters` ends with NULL. */
static mqtt_link *visit_broker(mqtt_link_options options, const char *const *filters,
                               hearing *heard, ferrule_error *error)
{
    options.on_message = heard ? on_message : NULL;
    options.context = heard;
    g_autoptr(mqtt_link) link = mqtt_link_new(&options, error);
    if (!link)
        return NULL;
    for (; filters && *filters; filters++)
        mqtt_link_subscribe(link, *filters, 1);
    mqtt_link_start(link);
    return mqtt_link_await_ready(link, WAIT_MS, error) ? g_steal_pointer(&link) : NULL;
}

static void check_reachable(doctor *visit, const char *name, const connection_config *connection)
{
    ferrule_error error;
    g_autoptr(mqtt_link) link = visit_broker(connection_options(connection), NULL, NULL, &error);
    if (link)
        doctor_fine(visit, "%s: %s accepts the bridge's login", name, connection->url);
    else
        doctor_problem(visit, "start the broker, or correct its entry in smqtt-bridge.yaml",
                       "%s: %s", name, error.message);
}

void doctor_check_brokers(doctor *visit)
{
    const bridge_config *bridge = visit->bridge;
    if (!bridge)
        doctor_blocked(visit, &visit->no_bridge_config);
    for (guint i = 0; bridge && i < bridge->brokers->len; i++) {
        const broker_config *broker = bridge->brokers->pdata[i];
        check_reachable(visit, broker->name, &broker->connection);
    }
    for (guint i = 0; bridge && i < bridge->adaptors->len; i++) {
        const adaptor_config *adaptor = bridge->adaptors->pdata[i];
        check_reachable(visit, adaptor->name, &adaptor->local);
    }
}

/* MQTT has no way to ask. Mosquitto tells, under $SYS, to logins that may read that. */
static void check_depth(doctor *visit, const broker_config *broker)
{
    hearing heard = {.dropped = -1, .stored = -1};
    ferrule_error error = {FERRULE_UNREACHABLE, "it publishes no counts under $SYS"};
    g_autoptr(mqtt_link) link =
        visit_broker(connection_options(&broker->connection),
                     (const char *[]){DROPPED_TOPIC, STORED_TOPIC, NULL}, &heard, &error);
    for (int64_t deadline_ms = clock_steady_ms() + WAIT_MS;
         link && (heard.dropped < 0 || heard.stored < 0) && clock_steady_ms() < deadline_ms;)
        g_usleep(POLL_MS * 1000);
    if (heard.dropped > 0)
        doctor_problem(visit, QUEUE_FIX,
                       "%s has dropped %" G_GINT64_FORMAT " messages since it started",
                       broker->name, heard.dropped);
    else if (heard.dropped < 0 || heard.stored < 0)
        doctor_unknown(visit, "look in the broker's own console, or let the bridge read $SYS/#",
                       "how much %s holds now is unknown: %s", broker->name, error.message);
    else
        doctor_fine(visit,
                    "%s holds %" G_GINT64_FORMAT " messages, retained ones included, and has "
                    "dropped none",
                    broker->name, heard.stored);
}

/* A session subscribes and leaves, messages are sent to it, and it comes back to count them. A mark
 * sent after its return is the last to arrive, and is repeated since a full queue drops it too. */
static bool fill_and_count(mqtt_link_options session, const char *topic, hearing *heard,
                           ferrule_error *error)
{
    const char *filters[] = {topic, NULL};
    mqtt_link_options anonymous = session;
    anonymous.client_id = NULL;
    session.persistent = true;
    g_autoptr(mqtt_link) link = visit_broker(session, filters, heard, error);
    if (!link)
        return false;
    g_clear_pointer(&link, mqtt_link_free);
    if (!(link = visit_broker(anonymous, NULL, NULL, error)))
        return false;
    for (int i = 0; i < PROBE_MESSAGES; i++)
        mqtt_link_publish(link, topic, bytes_of_text("."), 1);
    if (!mqtt_link_await_sent(link, WAIT_MS, error))
        return false;
    g_clear_pointer(&link, mqtt_link_free);
    if (!(link = visit_broker(session, filters, heard, error)))
        return false;
    for (int i = 0; i < END_MARKS && !heard->ended; i++) {
        mqtt_link_publish(link, topic, bytes_of_text("end"), 1);
        g_usleep(END_MARK_MS * 1000);
    }
    return heard->ended || error_set(error, FERRULE_DENIED, "nothing came back on %s", topic);
}

static void probe_limit(doctor *visit, const broker_config *broker)
{
    g_autofree char *id = g_strdup_printf("ferruledoctor%08x", g_random_int()),
                    *topic = g_strconcat(TOPIC_KEY_ROOT "probe/", id, NULL);
    mqtt_link_options session = connection_options(&broker->connection);
    session.client_id = id;
    hearing heard = {0};
    ferrule_error error;
    bool counted = fill_and_count(session, topic, &heard, &error);
    mqtt_link_free(visit_broker(session, NULL, NULL, NULL)); /* a clean start ends the session */
    if (!counted)
        doctor_unknown(visit, "let the bridge's login publish and subscribe under gkd/",
                       "the probe of %s failed: %s", broker->name, error.message);
    else if (heard.probes < PROBE_MESSAGES)
        doctor_problem(visit, QUEUE_FIX,
                       "%s kept %" G_GINT64_FORMAT " of %d messages for an absent subscriber",
                       broker->name, heard.probes, PROBE_MESSAGES);
    else
        doctor_fine(visit,
                    "%s kept all %d messages for an absent subscriber; how many more it would "
                    "keep is unknown",
                    broker->name, PROBE_MESSAGES);
}

/* The last value of a setting in the configuration of Ferrule's own broker. */
static int64_t read_setting(const char *text, const char *key, int64_t fallback)
{
    g_autofree char *pattern = g_strdup_printf("(?sm).*^[ \\t]*%s[ \\t]+(\\d+)", key);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *digits =
        g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    return digits ? g_ascii_strtoll(digits, NULL, 10) : fallback;
}

/* False if the broker is not the one that `ferrule up` runs. */
static bool read_own_limit(doctor *visit, const broker_config *broker)
{
    g_autofree char *path = g_build_filename(visit->line->directory, "config/mosquitto.conf", NULL),
                    *text = NULL;
    if (!site_runs_broker(visit->line->directory, broker->connection.url) ||
        !g_file_get_contents(path, &text, NULL, NULL))
        return false;
    int64_t limit = read_setting(text, "max_queued_messages", USUAL_QUEUE);
    if (limit == 0)
        doctor_fine(visit, "%s is set to queue any number of messages for an absent subscriber",
                    broker->name);
    else if (limit <= USUAL_QUEUE)
        doctor_problem(visit, QUEUE_FIX,
                       "%s is set to queue only %" G_GINT64_FORMAT
                       " messages for an absent subscriber",
                       broker->name, limit);
    else
        doctor_fine(visit,
                    "%s is set to queue %" G_GINT64_FORMAT " messages for an absent subscriber",
                    broker->name, limit);
    return true;
}

/* The probe's messages match the bridge's own subscription, so while the bridge is away they would
 * take the room of real ones. */
static void check_limit(doctor *visit, const broker_config *broker)
{
    const pb_service_status *bridge =
        visit->services ? survey_find(visit->services, "smqtt-bridge") : NULL;
    g_autofree char *connected =
        g_strdup_printf("ferrule_bridge_connected{broker=\"%s\"}", broker->name);
    if (visit->may_probe && bridge && survey_figure(bridge, connected))
        probe_limit(visit, broker);
    else if (!read_own_limit(visit, broker))
        doctor_unknown(visit,
                       visit->may_probe ? "start the bridge: the probe is made only while it is "
                                          "connected"
                                        : "measure it with --probe, or " QUEUE_FIX,
                       "how many messages %s queues for an absent subscriber is unknown; brokers "
                       "often drop all but %d",
                       broker->name, USUAL_QUEUE);
}

void doctor_check_broker_queues(doctor *visit)
{
    if (!visit->bridge)
        doctor_blocked(visit, &visit->no_bridge_config);
    for (guint i = 0; visit->bridge && i < visit->bridge->brokers->len; i++) {
        check_depth(visit, visit->bridge->brokers->pdata[i]);
        check_limit(visit, visit->bridge->brokers->pdata[i]);
    }
}
