/* Gathers what it can, whatever is down, and then runs each check on that. */
#include "services/cli/doctor.h"

#include <signal.h>

#include "common/runtime/survey.h"
#include "common/runtime/times.h"
#include "services/cli/commands.h"
#include "services/cli/stack.h"
#include "services/keyd/cli/orders.h"

static const struct {
    const char *name;
    void (*run)(doctor *visit);
} checks[] = {
    {"services", doctor_check_services},
    {"clocks", doctor_check_clocks},
    {"brokers", doctor_check_brokers},
    {"broker-queues", doctor_check_broker_queues},
    {"gateways", doctor_check_gateways},
    {"queues", doctor_check_queues},
    {"nats", doctor_check_nats},
    {"disk", doctor_check_disk},
    {"permissions", doctor_check_permissions},
    {"credentials", doctor_check_credentials},
    {"certificates", doctor_check_certificates},
    {"restore", doctor_check_restore},
    {"journal", doctor_check_journal},
};

typedef struct {
    char **only, **skipped, **monitors;
    char *horizon;
    gboolean probe;
} doctor_options;

G_GNUC_PRINTF(4, 0)
static void report(const doctor *visit, const char *status, const char *fix, const char *format,
                   va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *detail = command_printable(raw);
    g_autofree char *remedy = fix ? command_printable(fix) : NULL;
    command_report(visit->line,
                   json_pack("{ss ss ss ss*}", "check", visit->check, "status", status, "detail",
                             detail, "fix", remedy),
                   "%-12s  %-13s  %s", status, visit->check, detail);
    if (fix && !visit->line->json)
        command_say("%29sfix: %s", "", remedy);
    fflush(stdout);
}

void doctor_fine(doctor *visit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(visit, "fine", NULL, format, arguments);
    va_end(arguments);
}

void doctor_problem(doctor *visit, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(visit, "problem", fix, format, arguments);
    va_end(arguments);
    visit->problems++;
}

void doctor_unknown(doctor *visit, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(visit, "undetermined", fix, format, arguments);
    va_end(arguments);
    visit->unknowns++;
}

void doctor_blocked(doctor *visit, const ferrule_error *reason)
{
    doctor_unknown(visit, "put that right, and run this again", "%s", reason->message);
}

bool doctor_expires(doctor *visit, const char *what, int64_t time_ms, const char *fix)
{
    int64_t left_ms = time_ms - clock_wall_ms();
    if (left_ms > visit->horizon_seconds * INT64_C(1000))
        return false;
    doctor_problem(visit, fix, "%s %s at %s", what, left_ms > 0 ? "expires" : "expired",
                   times_format_short(time_ms).text);
    return true;
}

bus *doctor_bus(const doctor *visit)
{
    return visit->session ? visit->session->link : NULL;
}

static void ask_services(doctor *visit)
{
    admin_session *session = visit->session =
        admin_open_offline(visit->line->directory, &visit->no_bus);
    if (session && (session->link = bus_connect(&session->config.bus, BUS_NOW, &visit->no_bus))) {
        visit->asked_ms = clock_wall_ms();
        visit->services = survey_services(session->link, stack_services, DOCTOR_WAIT_SECONDS * 1000,
                                          &visit->no_bus);
        visit->answered_ms = clock_wall_ms();
    }
    const pb_service_status *keyd = visit->services ? survey_find(visit->services, "keyd") : NULL;
    if (keyd && !*keyd->problem)
        visit->overview = orders_read_overview(session, &visit->no_overview);
    else
        error_format(&visit->no_overview, FERRULE_UNREACHABLE, "keyd is down or not ready");
}

static bool load_config(const doctor *visit, const char *file, config_source source, void *target,
                        ferrule_error *error)
{
    g_autofree char *path = g_build_filename(visit->line->directory, "config", file, NULL);
    source.origin = path;
    return config_load(source, target, error);
}

static bool check_names(const char *option, char **names, ferrule_error *error)
{
    const char *known[G_N_ELEMENTS(checks) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
        known[i] = checks[i].name;
    for (uint32_t position; names && *names; names++) {
        if (!config_read_choice(known, option, *names, &position, error))
            return false;
        g_free(*names);
        *names = g_strdup(known[position - 1]);
    }
    return true;
}

static bool is_wanted(const doctor_options *given, const char *check)
{
    return (!given->only || g_strv_contains((const char *const *)given->only, check)) &&
           (!given->skipped || !g_strv_contains((const char *const *)given->skipped, check));
}

static void run_checks(doctor *visit, const doctor_options *given)
{
    keyd_config keyd = {0};
    bridge_config bridge = {0};
    if (load_config(visit, "keyd.yaml", (config_source){NULL, KEYD_ENVIRONMENT, keyd_config_fields},
                    &keyd, &visit->no_keyd_config))
        visit->keyd = &keyd;
    if (load_config(visit, "smqtt-bridge.yaml",
                    (config_source){NULL, BRIDGE_ENVIRONMENT, bridge_config_fields}, &bridge,
                    &visit->no_bridge_config))
        visit->bridge = &bridge;
    ask_services(visit);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
        if (is_wanted(given, visit->check = checks[i].name))
            checks[i].run(visit);
    message_free(visit->overview);
    g_clear_pointer(&visit->services, g_ptr_array_unref);
    admin_close(visit->session);
    config_clear(bridge_config_fields, &bridge);
    config_clear(keyd_config_fields, &keyd);
    visit->keyd = NULL;
    visit->bridge = NULL;
}

static bool examine(command_line *line, void *context, ferrule_error *error)
{
    const doctor_options *given = context;
    doctor visit = {.line = line, .monitors = given->monitors, .may_probe = given->probe};
    g_autofree char *config = g_build_filename(line->directory, "config", NULL);
    if (!check_names("--only", given->only, error) ||
        !check_names("--skip", given->skipped, error) ||
        !times_parse_duration("--within", given->horizon ? given->horizon : "14d",
                              &visit.horizon_seconds, error))
        return false;
    if (!g_file_test(config, G_FILE_TEST_IS_DIR))
        return error_set(error, FERRULE_INVALID,
                         "there is no deployment in %s; name its folder with --dir",
                         line->directory);
    signal(SIGPIPE, SIG_IGN);
    run_checks(&visit, given);
    line->findings = visit.problems + visit.unknowns > 0;
    if (!line->json)
        fprintf(stderr, "\nproblems: %u; undetermined: %u\n", visit.problems, visit.unknowns);
    return true;
}

int doctor_command(int argc, char **argv)
{
    doctor_options given = {0};
    const GOptionEntry options[] = {
        {"within", 0, 0, G_OPTION_ARG_STRING, &given.horizon,
         "Report what expires within this time (default: 14d)", "DURATION"},
        {"probe", 0, 0, G_OPTION_ARG_NONE, &given.probe,
         "Measure each broker's queue with 1,100 tiny messages under gkd/, which subscribers "
         "to # get too",
         NULL},
        {"nats-monitor", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.monitors,
         "Read the sync setting here, as in http://HOST:8222; one for each server", "URL"},
        {"only", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.only,
         "Make only this check; may be repeated", "CHECK"},
        {"skip", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.skipped,
         "Leave this check out; may be repeated", "CHECK"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule doctor", NULL,
        "Looks for what is wrong with a deployment, running or not, and says how to fix it.\n"
        "Exits with 1 on a problem, or if a check could not be made.",
        "ferrule doctor --within 30d", options};
    return command_run(&syntax, argc, argv, examine, &given);
}
