/* Everything shown is real: the same broker, NATS and services as `ferrule up`, two members, an
 * eavesdropper with a login at the broker and no key, and `ferrule sim`. */
#include <ftw.h>
#include <stdatomic.h>

#include "common/runtime/loop.h"
#include "common/sdk/member/clock.h"
#include "common/sdk/member/file.h"
#include "common/sdk/mqtt/client.h"
#include "services/anomalyd/cli/alert_book.h"
#include "services/cli/commands.h"
#include "services/cli/demo_line.h"
#include "services/cli/stack.h"
#include "services/keyd/cli/enrolment.h"
#include "services/keyd/cli/orders.h"

enum {
    SHOWN_READINGS = 8,
    HEADER_BYTES = 24,
    SHOWN_BYTES = 19,
    FORGERY_AT = 200,
    REPLAY_AT = 300,
    ENDING_MS = 40 * 1000,
    TIMEOUT_MS = 10 * 1000
};

typedef struct {
    const command_line *line;
    demo_sensor sensors[DEMO_SENSORS];
    ferrule_client *plc, *scada;
    mqtt_link *eavesdropper;
    unsigned alerted; /* a bit for each sensor */
    bool has_stopped; /* the line, so that its silence is no news */
    bool saw_channel, saw_flood;

    GMutex lock; /* for the rest, and for stdout */
    GPtrArray *seen, *seen_topics, *read;
    guint shown;
    _Atomic unsigned delivered, refused;
} demo;

G_GNUC_PRINTF(3, 4) static void narrate(demo *show, const char *event, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    flockfile(stdout);
    bool is_heading = strcmp(event, "heading") == 0;
    if (is_heading && !show->line->json)
        putchar('\n');
    command_report(show->line, json_pack("{ss ss}", "event", event, "text", text), "%s%s",
                   is_heading ? "" : "  ", text);
    fflush(stdout);
    funlockfile(stdout);
}

/* Both get the frames in the order they were sent, so the nth of each is the same one. */
static void show_pairs(demo *show)
{
    for (; show->shown < MIN(show->seen->len, show->read->len); show->shown++) {
        const GByteArray *frame = show->seen->pdata[show->shown];
        g_autoptr(json_t) hex = json_hex(frame->data + HEADER_BYTES, SHOWN_BYTES);
        narrate(show, "reading", "%-12s %-25s | ..%s..",
                (char *)show->seen_topics->pdata[show->shown],
                (char *)show->read->pdata[show->shown], json_string_value(hex));
    }
}

static void on_overheard(void *context, const char *topic, bytes payload, int qos G_GNUC_UNUSED,
                         bool retained G_GNUC_UNUSED)
{
    demo *show = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&show->lock);
    if (show->seen->len == SHOWN_READINGS)
        return;
    g_ptr_array_add(show->seen, buffer_copy(payload));
    g_ptr_array_add(show->seen_topics, g_strdup(topic));
    show_pairs(show);
}

static void on_read(void *context, const ferrule_message *message)
{
    demo *show = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&show->lock);
    show->delivered++;
    if (show->read->len < SHOWN_READINGS)
        g_ptr_array_add(show->read, g_strdup((const char *)message->payload));
    show_pairs(show);
}

static void on_refusal(void *context, const char *topic, ferrule_reason reason)
{
    demo *show = context;
    narrate(show, "refusal", "SCADA REFUSED a frame on %s: %s", topic, ferrule_reason_text(reason));
    show->refused++;
}

static void on_alert(void *context, const alert *changed)
{
    demo *show = context;
    const pb_incident *incident = changed->incident;
    if (incident->closed_ms || (show->has_stopped && strcmp(incident->kind, "silent") == 0))
        return;
    narrate(show, *incident->broker ? "traffic" : "alert", "ALERT %s on %s%s%s: %s", incident->kind,
            incident->topic, *incident->field ? " " : "", incident->field, incident->reason);
    show->saw_channel |= incident->bit_rate > 0;
    show->saw_flood |= strcmp(incident->kind, "flood") == 0;
    for (unsigned s = 0; s < DEMO_SENSORS; s++)
        show->alerted |= (unsigned)(strcmp(show->sensors[s].topic, incident->topic) == 0) << s;
}

static void attack(demo *show, bool forge)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&show->lock);
    if (show->seen->len == 0)
        return;
    g_autoptr(GByteArray) frame = buffer_copy(bytes_of_array(show->seen->pdata[0]));
    frame->data[HEADER_BYTES] ^= forge;
    if (forge)
        narrate(show, "heading", "2. Someone with a login at the broker attacks");
    narrate(show, "attack",
            forge ? "They change one bit of a reading, and publish it."
                  : "They publish an earlier frame again, unchanged.");
    mqtt_link_publish(show->eavesdropper, show->seen_topics->pdata[0], bytes_of_array(frame), 1);
}

static bool publish_round(demo *show, size_t index, ferrule_error *error)
{
    if (index == FORGERY_AT || index == REPLAY_AT)
        attack(show, index == FORGERY_AT);
    if (index == show->sensors[0].fault_start)
        narrate(show, "heading", "3. Sensors go wrong. anomalyd has learnt each one by itself");
    for (size_t s = 0; s < DEMO_SENSORS; s++) {
        const demo_sensor *sensor = &show->sensors[s];
        if (index == sensor->fault_start)
            narrate(show, "fault", "Fault: %s.", sensor->fault_in_words);
        g_autofree char *payload =
            g_strdup_printf("{\"%s\":%.2f}", sensor->field, sensor->readings[index]);
        if (!ferrule_publish(show->plc, sensor->topic, payload, strlen(payload), FERRULE_QOS_1,
                             error))
            return false;
    }
    return true;
}

static bool start_simulator(demo *show, const site *home, supervisor *keeper, ferrule_error *error)
{
    static const char scenario[] =
        "name,role,count,topic,interval,start,duration,message\n"
        "valve,covert,1,line2/valve,50ms,0,1m,the recipe is two parts resin to one of hardener\n"
        "bot,flood,50,line2/status,50ms,1s,1m,\n";
    narrate(show, "heading",
            "4. `ferrule sim` plays compromised devices. anomalyd needs no key for these");
    narrate(show, "attack",
            "One leaks a secret in the case of its topic, and fifty flood the broker.");
    show->has_stopped = true;
    g_autofree char *program = command_sibling("ferrule-sim"),
                    *path = site_path(home, "attack.csv");
    return file_write(path, bytes_of_text(scenario), error) &&
           supervisor_start(keeper, "sim",
                            (char *[]){program, "run", path, "--dir", ".", "--no-capture", NULL},
                            false, error);
}

static bool is_line_complete(const demo *show)
{
    return show->delivered == DEMO_SENSORS * DEMO_READINGS && show->refused == 2 &&
           show->alerted == (1u << DEMO_SENSORS) - 1;
}

static bool perform(demo *show, admin_session *session, const site *home, supervisor *keeper,
                    double seconds, ferrule_error *error)
{
    g_autoptr(event_loop) loop = event_loop_new();
    g_autoptr(alert_book) book =
        alert_book_new(session, &loop->uv, &(alert_book_options){on_alert, show});
    narrate(show, "heading", "1. A PLC publishes. The same frames, from two places:");
    narrate(show, "columns", "%-38s | %s", "what SCADA, a member, reads", "what the broker sees");
    int64_t began_ms = clock_steady_ms(), length_ms = (int64_t)(seconds * 1000);
    for (size_t next = 0; !(show->has_stopped && show->saw_channel && show->saw_flood);
         uv_run(&loop->uv, UV_RUN_NOWAIT)) {
        int64_t elapsed_ms = clock_steady_ms() - began_ms;
        if (!supervisor_attend(keeper, 5))
            return true;
        if (elapsed_ms > length_ms + ENDING_MS)
            return error_set(
                error, FERRULE_UNREACHABLE,
                "the demo did not finish: %u readings arrived, and %u frames were refused",
                show->delivered, show->refused);
        for (; next < DEMO_READINGS && (int64_t)next * length_ms <= elapsed_ms * DEMO_READINGS;
             next++)
            if (!publish_round(show, next, error))
                return false;
        if (!show->has_stopped && is_line_complete(show) &&
            !start_simulator(show, home, keeper, error))
            return false;
    }
    narrate(show, "heading",
            "%u readings delivered, %u attacks refused, %d faults, a leak and a flood caught. For "
            "your own plant: ferrule up",
            show->delivered, show->refused, DEMO_SENSORS);
    return true;
}

static ferrule_client *enrol(admin_session *session, const site *home, const char *name,
                             ferrule_handlers handlers, ferrule_error *error)
{
    g_autofree char *path = site_path(home, name);
    g_autoptr(enrolment) member = enrolment_add(
        session, &(enrolment_wish){.name = name, .kind = MEMBER_KIND(KEY_PAIR), .path = path},
        error);
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    pb_set_rights *rights = orders_add_rights(order, name, "line1");
    rights->subscribe = handlers.on_message != NULL;
    rights->publish = !rights->subscribe;
    g_autoptr(pb_admin_result) allowed = member ? admin_send(session, order, NULL, error) : NULL;
    return allowed ? ferrule_connect(path, &(ferrule_options){.handlers = handlers}, error) : NULL;
}

static bool set_the_stage(demo *show, admin_session *session, const site *home,
                          ferrule_error *error)
{
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    pb_group_settings *group = admin_add_change(order, CHANGE(ADD_GROUP))->add_group =
        pb_group_settings_new();
    message_set_text(&group->name, "line1");
    MESSAGE_APPEND(group, topics, g_strdup("line1/#"));
    group->monitor = true;
    const admin_broker_config *broker = &session->config.broker;
    const mqtt_link_options login = {.url = broker->url,
                                     .username = broker->username,
                                     .password = broker->password,
                                     .on_message = on_overheard,
                                     .context = show};
    g_autoptr(pb_admin_result) added = admin_send(session, order, NULL, error);
    if (!added || !(show->eavesdropper = mqtt_link_new(&login, error)))
        return false;
    mqtt_link_subscribe(show->eavesdropper, "line1/#", 1);
    mqtt_link_start(show->eavesdropper);
    return (show->plc = enrol(session, home, "plc", (ferrule_handlers){0}, error)) &&
           (show->scada = enrol(session, home, "scada",
                                (ferrule_handlers){on_read, on_refusal, NULL, show}, error)) &&
           ferrule_subscribe(show->scada, "line1/#", FERRULE_QOS_1, error) &&
           mqtt_link_await_ready(show->eavesdropper, TIMEOUT_MS, error);
}

/* Below the range that the kernel hands out to clients. */
static int find_free_ports(void)
{
    int port = 0;
    for (int attempt = 0, offset = 0; attempt < 100 && offset < SITE_PORTS; attempt++)
        for (port = g_random_int_range(20000, 30000), offset = 0;
             offset < SITE_PORTS && stack_port_is_free(port + offset);)
            offset++;
    return port;
}

static bool run_in(const char *directory, const command_line *line, double seconds,
                   ferrule_error *error)
{
    g_autoptr(site) home =
        site_prepare(directory, &(site_wishes){.port = find_free_ports()}, error);
    g_autoptr(supervisor) keeper = supervisor_new(directory);
    if (!home || !stack_start(home, keeper, error))
        return false;
    if (!supervisor_attend(keeper, 0))
        return true;
    g_autoptr(admin_session) session = admin_open(directory, error);
    g_autofree demo *show = g_new(demo, 1);
    *show = (demo){.line = line,
                   .seen = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref),
                   .seen_topics = g_ptr_array_new_with_free_func(g_free),
                   .read = g_ptr_array_new_with_free_func(g_free)};
    g_mutex_init(&show->lock);
    demo_line_make(show->sensors);
    bool shown = session && set_the_stage(show, session, home, error) &&
                 perform(show, session, home, keeper, seconds, error);
    mqtt_link_free(show->eavesdropper);
    ferrule_close(show->scada);
    ferrule_close(show->plc);
    g_ptr_array_unref(show->read);
    g_ptr_array_unref(show->seen_topics);
    g_ptr_array_unref(show->seen);
    g_mutex_clear(&show->lock);
    return shown;
}

static int remove_entry(const char *path, const struct stat *about G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

static bool run(command_line *line, void *context, ferrule_error *error)
{
    double seconds = *(double *)context;
    if (!(seconds >= 1 && seconds <= 3600))
        return error_set(error, FERRULE_INVALID, "--seconds is from 1 to 3600");
    g_autoptr(GError) failure = NULL;
    g_autofree char *directory = g_dir_make_tmp("ferrule-demo-XXXXXX", &failure);
    if (!directory)
        return error_set(error, FERRULE_SYSTEM, "%s", failure->message);
    fputs("Starting Mosquitto, NATS and the services in a throw-away folder...\n", stderr);
    g_setenv("FERRULE_ANOMALYD_TRAFFIC_ENABLED", "true", TRUE);
    g_setenv("FERRULE_ANOMALYD_TRAFFIC_LEARN", "1s", TRUE);
    bool shown = run_in(directory, line, seconds, error);
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return shown;
}

int demo_command(int argc, char **argv)
{
    double seconds = 20;
    const GOptionEntry options[] = {{"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &seconds,
                                     "How long the line runs (default: 20)", "N"},
                                    G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {"ferrule demo", NULL,
                                   "Runs a simulated line on a throw-away deployment: sealed "
                                   "readings, two attacks, four sensor faults,\n"
                                   "a covert channel and a flood.",
                                   "ferrule demo --seconds 10", options};
    return command_run(&syntax, argc, argv, run, &seconds);
}
