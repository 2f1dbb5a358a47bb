#include "common/io/report/grid.h"
#include "common/runtime/times.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/enrolment.h"
#include "services/keyd/cli/orders.h"

typedef struct {
    char *out, *expires, *url, *ca_file, *username, *password_file;
    gboolean secret, token, certificate;
} add_options;

static bool add(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    const add_options *given = context;
    bool self_enrols = given->token || given->certificate;
    if (given->secret + given->token + given->certificate > 1)
        return error_set(error, FERRULE_INVALID,
                         "choose one of --shared-secret, --token and --certificate");
    if (!given->out && !self_enrols)
        return error_set(error, FERRULE_INVALID,
                         "say where the identity goes with --out FILE, or ask for a --token");
    if (given->expires && !given->token)
        return error_set(
            error, FERRULE_INVALID,
            "--expires is for a token; to end a membership, see: ferrule member allow --help");

    admin_broker_config broker =
        given->url ? (admin_broker_config){.url = given->url} : session->config.broker;
    g_autofree char *password = NULL;
    enrolment_wish wish = {.name = line->operands[0], .path = given->out, .broker = &broker};
    wish.kind = given->token         ? MEMBER_KIND(TOKEN)
                : given->certificate ? MEMBER_KIND(CERTIFICATE)
                : given->secret      ? MEMBER_KIND(SHARED_SECRET)
                                     : MEMBER_KIND(KEY_PAIR);
    if (!orders_parse_length("--expires", given->expires, &wish.token_seconds, error) ||
        !command_read_secret(given->password_file, "FERRULE_BROKER_PASSWORD", &password, error))
        return false;
    broker.ca_file = given->ca_file ? given->ca_file : broker.ca_file;
    if (given->username) {
        broker.username = given->username;
        broker.password = password;
    }
    g_autoptr(enrolment) member = enrolment_add(session, &wish, error);
    if (!member)
        return false;
    g_autofree char *token = given->out ? NULL : enrolment_token(&member->who);
    json_t *report = json_pack("{ss sI ss*}", "name", wish.name, "number",
                               (json_int_t)member->who.number, "token", token);
    if (token)
        command_report(line, report, "%s", token);
    else
        command_report(line, report, "added %s; its identity is in %s", wish.name, given->out);
    return true;
}

static int add_command(int argc, char **argv)
{
    add_options given = {0};
    const GOptionEntry options[] = {
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &given.out,
         "Where its identity goes; keep that file secret", "FILE"},
        {"shared-secret", 0, 0, G_OPTION_ARG_NONE, &given.secret,
         "A shared secret instead of a key pair, for a device that cannot sign", NULL},
        {"token", 0, 0, G_OPTION_ARG_NONE, &given.token,
         "Print a one-time token for `ferrule enrol`, so that the device makes its own key", NULL},
        {"expires", 0, 0, G_OPTION_ARG_STRING, &given.expires,
         "How long the token lasts (default: 1d)", "DURATION"},
        {"certificate", 0, 0, G_OPTION_ARG_NONE, &given.certificate,
         "The same, vouched for by an X.509 certificate whose common name is NAME", NULL},
        {"broker", 0, 0, G_OPTION_ARG_STRING, &given.url, "Its broker, if not the deployment's",
         "URL"},
        {"cafile", 0, 0, G_OPTION_ARG_FILENAME, &given.ca_file,
         "That broker's certificate authority", "FILE"},
        {"username", 0, 0, G_OPTION_ARG_STRING, &given.username, "Its login at the broker", "NAME"},
        {"password-file", 0, 0, G_OPTION_ARG_FILENAME, &given.password_file,
         "That login's password (or $FERRULE_BROKER_PASSWORD)", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule member add", "NAME",
        "Enrols a device or a client. It has no rights until it is allowed into a group.",
        "ferrule member add sensor-7 --out sensor-7.identity", options};
    return admin_run(&syntax, argc, argv, add, &given);
}

typedef struct {
    gboolean publish, subscribe;
    char *duration, *until;
} allow_options;

static bool allow(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    const allow_options *given = context;
    if (!given->publish && !given->subscribe)
        return error_set(error, FERRULE_INVALID,
                         "say what it may do: --publish, --subscribe, or both");
    if (given->duration && given->until)
        return error_set(error, FERRULE_INVALID, "choose one of --for and --until");
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    pb_set_rights *rights = orders_add_rights(order, line->operands[0], line->operands[1]);
    rights->publish = given->publish;
    rights->subscribe = given->subscribe;
    uint32_t seconds = 0;
    if ((given->duration && !times_parse_duration("--for", given->duration, &seconds, error)) ||
        (given->until && !times_parse("--until", given->until, &rights->until_ms, error)))
        return false;
    if (given->duration)
        rights->until_ms = clock_wall_ms() + seconds * INT64_C(1000);
    return orders_give(session, line, order, error);
}

static int allow_command(int argc, char **argv)
{
    allow_options given = {0};
    const GOptionEntry options[] = {
        {"publish", 0, 0, G_OPTION_ARG_NONE, &given.publish, "It may publish", NULL},
        {"subscribe", 0, 0, G_OPTION_ARG_NONE, &given.subscribe, "It may read", NULL},
        {"for", 0, 0, G_OPTION_ARG_STRING, &given.duration, "The membership ends after this long",
         "DURATION"},
        {"until", 0, 0, G_OPTION_ARG_STRING, &given.until, "Or at this time", "DATE"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule member allow", "NAME GROUP", "Adds to a member's rights in a group.",
        "ferrule member allow vendor line1 --subscribe --for 8h", options};
    return admin_run(&syntax, argc, argv, allow, &given);
}

static bool was_rekeyed(const pb_admin_result *result, const pb_group_report *group)
{
    for (size_t i = 0; i < result->n_effects; i++)
        if (strcmp(result->effects[i]->action, "group.rekey") == 0 &&
            strcmp(result->effects[i]->object, group->settings->name) == 0)
            return true;
    return false;
}

static bool is_anyone_behind(const pb_admin_result *result, const pb_admin_result *overview)
{
    for (size_t i = 0; i < overview->n_groups; i++)
        if (overview->groups[i]->behind && was_rekeyed(result, overview->groups[i]))
            return true;
    return false;
}

/* Running members get a moment to move, so that those listed are the ones to look at. */
static void report_exposure(admin_session *session, const command_line *line,
                            const pb_admin_result *result, double wait_seconds)
{
    ferrule_error error;
    int64_t deadline_ms = clock_steady_ms() + (int64_t)(CLAMP(wait_seconds, 0, 3600) * 1000);
    pb_admin_result *overview;
    while ((overview = orders_read_overview(session, &error)) &&
           is_anyone_behind(result, overview) && clock_steady_ms() < deadline_ms) {
        message_free(overview);
        g_usleep(50 * 1000);
    }
    if (!overview)
        fprintf(stderr, "that is done, but who has moved is unknown: %s\n", error.message);
    for (size_t i = 0; overview && i < overview->n_groups; i++)
        if (was_rekeyed(result, overview->groups[i]))
            orders_print_exposure(line, overview->groups[i]);
    message_free(overview);
}

/* With a second operand, from that group alone. */
static bool expel(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    if (line->operands[1])
        orders_add_rights(order, line->operands[0], line->operands[1])->exactly = true;
    else
        orders_add_named(order, CHANGE(REVOKE_MEMBER), line->operands[0]);
    g_autoptr(pb_admin_result) result = admin_send(session, order, NULL, error);
    if (!result)
        return false;
    orders_print_effects(line, result);
    fflush(stdout);
    report_exposure(session, line, result, *(double *)context);
    return true;
}

static int run_expulsion(command_syntax syntax, int argc, char **argv)
{
    double wait_seconds = 1;
    const GOptionEntry options[] = {
        {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &wait_seconds,
         "How long to wait for the others to move (default: 1)", "SECONDS"},
        G_OPTION_ENTRY_NULL,
    };
    syntax.options = options;
    return admin_run(&syntax, argc, argv, expel, &wait_seconds);
}

static int revoke_command(int argc, char **argv)
{
    return run_expulsion((command_syntax){"ferrule member revoke", "NAME",
                                          "Revokes a member for good, gives each of its groups a "
                                          "new key, and lists who has not moved to it.",
                                          "ferrule member revoke sensor-7", NULL},
                         argc, argv);
}

static int deny_command(int argc, char **argv)
{
    return run_expulsion((command_syntax){"ferrule member deny", "NAME GROUP",
                                          "Takes a member out of one group, which gets a new key.",
                                          "ferrule member deny vendor line1", NULL},
                         argc, argv);
}

static const char *state_of(const pb_member_report *member)
{
    if (member->revoked_ms)
        return "revoked";
    if (member->kind == MEMBER_KIND(TOKEN) && member->expires_ms < clock_wall_ms())
        return "token expired";
    if (member->kind == MEMBER_KIND(TOKEN) || member->kind == MEMBER_KIND(CERTIFICATE))
        return "not enrolled";
    if (member->must_rotate)
        return "to rotate";
    return member->has_joined ? "joined" : "never joined";
}

static void add_row(grid *table, const pb_member_report *member)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < member->n_rights; i++) {
        const pb_rights_report *rights = member->rights[i];
        g_string_append_printf(all, "%s%s:%s%s", i ? "; " : "", rights->group,
                               rights->publish ? " publish" : "",
                               rights->subscribe ? " subscribe" : "");
        if (rights->until_ms)
            g_string_append_printf(all, " until %s", times_format_short(rights->until_ms).text);
    }
    g_autofree char *kind =
        message_enum_word(&ferrule__v1__member_kind__descriptor, (int)member->kind);
    grid_add_row(table, member->name, kind, state_of(member), all->str, NULL);
}

static bool list(admin_session *session, command_line *line, void *context G_GNUC_UNUSED,
                 ferrule_error *error)
{
    g_autoptr(GPtrArray) members = orders_read_members(session, error);
    g_autoptr(grid) table = grid_new("member|kind|state|rights");
    for (guint i = 0; members && i < members->len; i++) {
        if (line->json)
            command_print_json(message_to_json(members->pdata[i]));
        else
            add_row(table, members->pdata[i]);
    }
    if (members && !line->json)
        grid_print(table, stdout);
    return members != NULL;
}

static int list_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule member list", NULL,
                                   "Lists the members and their rights.", "ferrule member list",
                                   NULL};
    return admin_run(&syntax, argc, argv, list, NULL);
}

int member_command(int argc, char **argv)
{
    static const command commands[] = {
        {"add", "Enrol a device or a client", add_command},
        {"import", "Enrol many, from a CSV file", import_command},
        {"allow", "Let it publish to or read a group", allow_command},
        {"deny", "Take it out of a group", deny_command},
        {"revoke", "Revoke it for good", revoke_command},
        {"list", "List the members", list_command},
        {0},
    };
    return command_dispatch("ferrule member", commands, argc, argv);
}
