#include "common/sdk/member/file.h"
#include "services/anomalyd/sim/live.h"
#include "services/anomalyd/sim/offline.h"
#include "services/anomalyd/sim/outcome.h"
#include "services/anomalyd/sim/recording.h"
#include "services/anomalyd/traffic/capture/capture.h"

#define CAPTURE_FILE "traffic.pcap"
#define LABELS_FILE "labels.csv"
#define SUMMARY_FILE "summary.json"
#define REPORT_FILE "report.html"

enum { DEFAULT_CAPTURE_SECONDS = 60 * 60 };

typedef struct {
    target_wishes target;
    char *out, *seconds;
    gint64 seed;
    gboolean offline, no_capture;
    bool from_capture;
    recording_options recording;
    int copies;
} wishes;

static sim_scenario *load(const char *path, wishes *wish, ferrule_error *error)
{
    double duration_us = 0;
    const char *problem = NULL;
    if (wish->seconds && (!sim_parse_time(wish->seconds, &duration_us) || duration_us < 1))
        problem = "--seconds is a time over 0 and up to 7d, such as 30 or 5m";
    if (!(wish->recording.speed >= 1e-3 && wish->recording.speed <= 1e6))
        problem = "--speed is from 0.001 to 1000000";
    if (wish->copies < 1 || wish->seed < -1 || wish->seed > UINT32_MAX)
        problem = "--copies is 1 or more, and --seed from 0 to 4294967295";
    if (wish->offline && wish->target.url)
        problem = "--offline uses no broker; leave out one of --offline and --broker";
    if (problem) {
        error_format(error, FERRULE_INVALID, "%s", problem);
        return NULL;
    }
    wish->recording.copies = (uint32_t)wish->copies;
    g_autoptr(sim_scenario) scenario = wish->from_capture
                                           ? recording_load(path, &wish->recording, error)
                                           : sim_scenario_load(path, error);
    if (!scenario)
        return NULL;
    int64_t most_seconds = wish->offline ? SIM_MAX_SECONDS : DEFAULT_CAPTURE_SECONDS;
    if (wish->from_capture && !wish->seconds &&
        scenario->duration_us > most_seconds * G_USEC_PER_SEC) {
        error_format(error, FERRULE_INVALID,
                     "%s would run for %.1f hours; bound it with --seconds, or raise --speed", path,
                     (double)scenario->duration_us / 3600e6);
        return NULL;
    }
    scenario->duration_us = wish->seconds ? (int64_t)duration_us : scenario->duration_us;
    scenario->seed = wish->seed >= 0 ? (uint64_t)wish->seed : scenario->seed;
    return g_steal_pointer(&scenario);
}

static bool choose_target(const command_line *line, const wishes *wish, sim_target *target,
                          ferrule_error *error)
{
    g_autoptr(admin_session) session = admin_open_offline(line->directory, NULL);
    return sim_target_choose(&wish->target, session ? &session->config.broker : NULL, target,
                             error);
}

/* An earlier run's files are removed, so that the folder holds one run however this one ends. */
static bool start_recording(sim_fleet *fleet, const char *folder, bool wanted, ferrule_error *error)
{
    static const char *const files[] = {CAPTURE_FILE, LABELS_FILE, SUMMARY_FILE, REPORT_FILE};
    g_autofree char *capture = g_build_filename(folder, CAPTURE_FILE, NULL),
                    *labels = g_build_filename(folder, LABELS_FILE, NULL);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return file_fail(error, "make", folder);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(folder, files[i], NULL);
        remove(path);
    }
    if (!wanted)
        return true;
    if (!(fleet->labels = fopen(labels, "we")))
        return file_fail(error, "write", labels);
    fputs("frame,time,client,topic,qos,size,label,bit\n", fleet->labels);
    return (fleet->tap = sim_tap_new(capture, error)) != NULL;
}

static bool conclude(const command_line *line, sim_fleet *fleet, const char *broker,
                     const char *folder, ferrule_error *error)
{
    g_autofree char *summary = g_build_filename(folder, SUMMARY_FILE, NULL),
                    *page = g_build_filename(folder, REPORT_FILE, NULL),
                    *name = g_path_get_basename(line->operands[0]),
                    *title = g_strconcat("Simulation of ", name, NULL);
    g_autoptr(json_t) outcome = sim_outcome(fleet, broker);
    if (fleet->labels && (fflush(fleet->labels) != 0 || ferror(fleet->labels)))
        return file_fail(error, "write the labels in", folder);
    if ((fleet->tap && !sim_tap_flush(fleet->tap, error)) ||
        !json_document_save(summary, outcome, error) ||
        !sim_outcome_save_report(fleet, outcome, title, page, error))
        return false;
    g_auto(GStrv) sentences = sim_outcome_sentences(outcome);
    for (char **sentence = sentences; *sentence && !line->json; sentence++)
        command_say("%s", *sentence);
    command_report(line, json_incref(outcome), "The report is %s.", page);
    return true;
}

/* A run that the broker cut short still has its report. */
static bool simulate(command_line *line, void *context, ferrule_error *error)
{
    wishes *wish = context;
    const char *folder = wish->out ? wish->out : "sim-run";
    g_auto(sim_target) target = {0};
    g_autoptr(sim_scenario) scenario = load(line->operands[0], wish, error);
    g_autoptr(sim_fleet) fleet = scenario ? sim_fleet_new(scenario, error) : NULL;
    if (!fleet || (!wish->offline && !choose_target(line, wish, &target, error)) ||
        !start_recording(fleet, folder, !wish->no_capture, error))
        return false;
    if (!wish->offline)
        fprintf(stderr, "%zu client(s) will send about %.0f message(s) to %s, for %g s\n",
                fleet->count, sim_scenario_volume(scenario).messages, target.url,
                (double)scenario->duration_us / G_USEC_PER_SEC);
    progress *bar = progress_new(stderr);
    bool ran = wish->offline ? sim_run_offline(fleet, bar, error)
                             : sim_run_live(fleet, &target, bar, error);
    progress_free(bar);
    if (!ran && fleet->figures.published == 0)
        return false;
    return conclude(line, fleet, target.url, folder, ran ? error : NULL) && ran;
}

static int run_with(command_syntax syntax, wishes wish, int argc, char **argv)
{
    wish.seed = -1;
    wish.recording.speed = wish.copies = 1;
    enum { CAPTURE_OPTIONS = 3 };
    const GOptionEntry options[] = {
        {"speed", 0, 0, G_OPTION_ARG_DOUBLE, &wish.recording.speed,
         "Run this many times as fast as the capture", "FACTOR"},
        {"copies", 0, 0, G_OPTION_ARG_INT, &wish.copies, "Of each of its clients", "N"},
        CAPTURE_PORT_OPTION(&wish.recording.port),
        {"seconds", 0, 0, G_OPTION_ARG_STRING, &wish.seconds, "How long it runs", "DURATION"},
        {"seed", 0, 0, G_OPTION_ARG_INT64, &wish.seed, "Default: the scenario's, or 1", "N"},
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &wish.out,
         "For traffic.pcap, labels.csv, summary.json and report.html (default: sim-run)", "FOLDER"},
        {"no-capture", 0, 0, G_OPTION_ARG_NONE, &wish.no_capture, "Write no pcap and no labels",
         NULL},
        {"offline", 0, 0, G_OPTION_ARG_NONE, &wish.offline,
         "Use no broker or network: only write the files, at once", NULL},
        {"broker", 0, 0, G_OPTION_ARG_STRING, &wish.target.url,
         "A broker of your own (default: the deployment's if on loopback, else " TARGET_DEFAULT_URL
         ")",
         "URL"},
        {"username", 'u', 0, G_OPTION_ARG_STRING, &wish.target.username, "At the broker", "NAME"},
        {"password-file", 0, 0, G_OPTION_ARG_FILENAME, &wish.target.password_file,
         "Default: $FERRULE_BROKER_PASSWORD", "FILE"},
        {"cafile", 0, 0, G_OPTION_ARG_FILENAME, &wish.target.ca_file,
         "The authority of an mqtts:// broker", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    syntax.options = options + (wish.from_capture ? 0 : CAPTURE_OPTIONS);
    return command_run(&syntax, argc, argv, simulate, &wish);
}

static int run_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule sim run", "SCENARIO",
        "Plays a scenario against a broker of your own. It is a CSV file, or YAML with a list of\n"
        "devices, each with a topic and any of: name, role (sensor, subscriber, flood, covert),\n"
        "count, qos, retain, size, timing (periodic, uniform, exponential, normal), interval,\n"
        "spread, start, duration, identity, channel (case, suffix, timing), message, note.",
        "ferrule sim run examples/scenarios/flood.yaml --out flood", NULL};
    return run_with(syntax, (wishes){0}, argc, argv);
}

static int replay_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule sim replay", "CAPTURE",
                                   "Publishes a capture's messages again, with their timing.",
                                   "ferrule sim replay plant.pcap --speed 10", NULL};
    return run_with(syntax, (wishes){.from_capture = true, .recording.timing = TIMING_REPLAYED},
                    argc, argv);
}

static int empirical_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule sim empirical", "CAPTURE",
                                   "Makes new traffic like a capture's: for each client and topic, "
                                   "it draws gaps and messages\n"
                                   "from those that were seen.",
                                   "ferrule sim empirical plant.pcap --seconds 10m --copies 20",
                                   NULL};
    return run_with(syntax, (wishes){.from_capture = true, .recording.timing = TIMING_EMPIRICAL},
                    argc, argv);
}

static int topics_command(int argc G_GNUC_UNUSED, char **argv)
{
    return command_exec("ferrule-sim-topics", argv);
}

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"run", "Play a scenario: sensors, subscribers, floods and covert channels", run_command},
        {"replay", "Publish a capture's messages again", replay_command},
        {"empirical", "Make new traffic from a capture's distributions", empirical_command},
        {"topics", "Make counterfeit topics with a language model", topics_command},
        {0},
    };
    bool names_a_file = argc > 1 && argv[1][0] != '-' && strpbrk(argv[1], "./");
    return names_a_file ? run_command(argc, argv)
                        : command_dispatch("ferrule sim", commands, argc, argv);
}
