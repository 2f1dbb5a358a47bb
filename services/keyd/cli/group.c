#include "common/io/report/grid.h"
#include "common/runtime/times.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/orders.h"

typedef struct {
    char **topics;
    char *method, *auth, *max_age, *slot, *lease, *overlap, *retention, *rotate_every;
    gboolean monitor, no_monitor;
    bool exists;
} group_options;

/* Changes only what was given. */
static bool overlay(const group_options *given, pb_group_settings *settings, ferrule_error *error)
{
    while (given->topics && settings->n_topics)
        g_free(settings->topics[--settings->n_topics]);
    for (char **filter = given->topics; filter && *filter; filter++)
        MESSAGE_APPEND(settings, topics, g_strdup(*filter));
    settings->monitor = given->monitor || (settings->monitor && !given->no_monitor);
    uint32_t method = settings->method, auth = settings->auth;
    bool read =
        orders_parse_choice("--method", given->method, orders_methods, &method, error) &&
        orders_parse_choice("--auth", given->auth, orders_auths, &auth, error) &&
        orders_parse_duration("--max-age", given->max_age, &settings->max_age_seconds, error) &&
        orders_parse_length("--slot", given->slot, &settings->slot_seconds, error) &&
        orders_parse_length("--lease", given->lease, &settings->lease_seconds, error) &&
        orders_parse_length("--overlap", given->overlap, &settings->overlap_seconds, error) &&
        orders_parse_length("--retention", given->retention, &settings->retention_seconds, error) &&
        orders_parse_duration("--rotate-every", given->rotate_every, &settings->rotate_seconds,
                              error);
    settings->method = method;
    settings->auth = auth;
    return read &&
           (settings->n_topics || error_set(error, FERRULE_INVALID,
                                            "name the group's topics, as in: --topics 'line1/#'"));
}

static const pb_group_report *find(const pb_admin_result *overview, const char *name,
                                   ferrule_error *error)
{
    const pb_group_report *group = overview ? orders_find_group(overview, name) : NULL;
    if (overview && !group)
        error_format(error, FERRULE_INVALID, "there is no group %.64s; run: ferrule group list",
                     name);
    return group;
}

static bool define(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    const group_options *given = context;
    g_autoptr(pb_admin_result) overview =
        given->exists ? orders_read_overview(session, error) : NULL;
    const pb_group_report *existing = find(overview, line->operands[0], error);
    if (given->exists && !existing)
        return false;
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    pb_group_settings *settings =
        existing ? message_copy(existing->settings) : pb_group_settings_new();
    admin_add_change(order, existing ? CHANGE(SET_GROUP) : CHANGE(ADD_GROUP))->add_group = settings;
    message_set_text(&settings->name, line->operands[0]);
    return overlay(given, settings, error) && orders_give(session, line, order, error);
}

static int run_definition(command_syntax syntax, bool exists, int argc, char **argv)
{
    group_options given = {.exists = exists};
    const GOptionEntry options[] = {
        {"topics", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.topics,
         "An MQTT filter that the group covers; may be repeated", "FILTER"},
        {"method", 0, 0, G_OPTION_ARG_STRING, &given.method,
         "static (default); update: a new key at each join and leave; slotted: a key for each time "
         "slot",
         "METHOD"},
        {"auth", 0, 0, G_OPTION_ARG_STRING, &given.auth,
         "signed (default); group: faster, but any subscriber can pose as a publisher", "AUTH"},
        {"max-age", 0, 0, G_OPTION_ARG_STRING, &given.max_age, "Refuse older frames: for commands",
         "SECONDS"},
        {"monitor", 0, 0, G_OPTION_ARG_NONE, &given.monitor,
         "Let anomalyd read the group, to watch for sensor faults", NULL},
        {"no-monitor", 0, exists ? 0 : G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &given.no_monitor,
         "Stop that", NULL},
        {"slot", 0, 0, G_OPTION_ARG_STRING, &given.slot,
         "Slotted: the length of a slot (default: 1h)", "DURATION"},
        {"lease", 0, 0, G_OPTION_ARG_STRING, &given.lease,
         "Slotted: how far ahead keys are granted (default: 24 slots)", "DURATION"},
        {"overlap", 0, 0, G_OPTION_ARG_STRING, &given.overlap,
         "How long a replaced key still seals acceptable frames (default: 10m)", "DURATION"},
        {"retention", 0, 0, G_OPTION_ARG_STRING, &given.retention,
         "How long old frames can be opened (default: 30d)", "DURATION"},
        {"rotate-every", 0, 0, G_OPTION_ARG_STRING, &given.rotate_every,
         "Replace the key this often (default: never)", "DURATION"},
        G_OPTION_ENTRY_NULL,
    };
    syntax.options = options;
    return admin_run(&syntax, argc, argv, define, &given);
}

static int add_command(int argc, char **argv)
{
    return run_definition(
        (command_syntax){"ferrule group add", "NAME", "Makes a group: topics that share a key.",
                         "ferrule group add line1 --topics 'line1/#' --monitor", NULL},
        false, argc, argv);
}

static int set_command(int argc, char **argv)
{
    return run_definition((command_syntax){"ferrule group set", "NAME",
                                           "Changes a group's settings, and gives it a new key.",
                                           "ferrule group set line1 --rotate-every 30d", NULL},
                          true, argc, argv);
}

static void add_row(grid *table, const pb_group_report *group)
{
    const pb_group_settings *settings = group->settings;
    g_autoptr(GString) topics = g_string_new(NULL);
    for (size_t i = 0; i < settings->n_topics; i++)
        g_string_append_printf(topics, "%s%s", i ? "  " : "", settings->topics[i]);
    g_autofree char *method =
        message_enum_word(&ferrule__v1__method__descriptor, (int)settings->method);
    g_autofree char *auth = message_enum_word(&ferrule__v1__auth__descriptor, (int)settings->auth);
    grid_add_row(table, settings->name, topics->str, method, auth,
                 settings->max_age_seconds ? times_format_duration(settings->max_age_seconds).text
                                           : "-",
                 settings->monitor ? "yes" : "no", NULL);
    grid_add(table, "%u", group->members);
    grid_add(table, "%u", group->generation);
    grid_add(table, "%u", group->behind);
}

static bool list(admin_session *session, command_line *line, void *context G_GNUC_UNUSED,
                 ferrule_error *error)
{
    g_autoptr(pb_admin_result) overview = orders_read_overview(session, error);
    g_autoptr(grid) table =
        grid_new("group|topics|method|auth|max-age|monitored|members|generation|behind");
    for (size_t i = 0; overview && i < overview->n_groups; i++) {
        if (line->json)
            command_print_json(message_to_json(overview->groups[i]));
        else
            add_row(table, overview->groups[i]);
    }
    if (overview && !line->json)
        grid_print(table, stdout);
    return overview != NULL;
}

static int list_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule group list", NULL, "Lists the groups.",
                                   "ferrule group list", NULL};
    return admin_run(&syntax, argc, argv, list, NULL);
}

static bool show(admin_session *session, command_line *line, void *context G_GNUC_UNUSED,
                 ferrule_error *error)
{
    g_autoptr(pb_admin_result) overview = orders_read_overview(session, error);
    const pb_group_report *group = find(overview, line->operands[0], error);
    if (group)
        orders_print_exposure(line, group);
    return group != NULL;
}

static int show_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule group show", "NAME",
                                   "Says who has not yet moved to a group's newest key.",
                                   "ferrule group show line1", NULL};
    return admin_run(&syntax, argc, argv, show, NULL);
}

static int remove_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule group remove", "NAME",
        "Removes a group and its keys. Frames sealed under them can no longer be opened.",
        "ferrule group remove line1", NULL};
    return orders_run_simple(&syntax, CHANGE(REMOVE_GROUP), argc, argv);
}

int group_command(int argc, char **argv)
{
    static const command commands[] = {
        {"add", "Make a group", add_command},
        {"set", "Change its settings", set_command},
        {"list", "List the groups", list_command},
        {"show", "Say who has not moved to its newest key", show_command},
        {"remove", "Remove a group", remove_command},
        {0},
    };
    return command_dispatch("ferrule group", commands, argc, argv);
}
