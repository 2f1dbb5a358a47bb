#include "services/anomalyd/cli/alerts.h"

#include "common/io/report/grid.h"
#include "common/runtime/command.h"
#include "common/runtime/loop.h"
#include "common/runtime/times.h"
#include "common/sdk/core/topic.h"
#include "services/anomalyd/cli/alert_book.h"

enum { MAX_MUTE_SECONDS = 90 * 24 * 60 * 60 };

typedef struct {
    const command_line *line;
    alert_book *book;
    gboolean follow, only_open;
    bool live;
} listing;

static const char *state_of(const listing *view, const pb_incident *incident)
{
    if (incident->closed_ms)
        return "closed";
    if (alert_book_acknowledger(view->book, incident))
        return "acknowledged";
    return alert_book_is_muted(view->book, incident, clock_wall_ms()) ? "muted" : "open";
}

static void print_json(const listing *view, const pb_incident *incident)
{
    json_t *object = message_to_json(incident);
    json_object_set_new(object, "state", json_string(state_of(view, incident)));
    json_object_set_new(object, "acknowledged_by",
                        json_string(alert_book_acknowledger(view->book, incident)));
    command_print_json(object);
}

static void on_event(void *context, const alert *changed)
{
    const listing *view = context;
    const pb_incident *incident = changed->incident;
    if (!view->live)
        return;
    if (view->line->json)
        print_json(view, incident);
    else
        command_say(
            "%s  %s  %s  %s  %s %s  %s", incident->id,
            times_format_short(incident->closed_ms ? incident->closed_ms : incident->opened_ms)
                .text,
            state_of(view, incident), incident->kind, incident->topic, incident->field,
            incident->reason);
    fflush(stdout);
    alert_book_drop_closed(view->book);
}

/* Returns how many are open, and neither acknowledged nor muted. */
static size_t print_all(const listing *view)
{
    const GPtrArray *alerts = alert_book_alerts(view->book);
    g_autoptr(grid) table = grid_new("id|opened|state|kind|topic|field|reason");
    size_t unattended = 0;
    for (guint i = 0; i < alerts->len; i++) {
        const pb_incident *incident = ((alert *)alerts->pdata[i])->incident;
        unattended += strcmp(state_of(view, incident), "open") == 0;
        if (view->only_open && incident->closed_ms)
            continue;
        if (view->line->json)
            print_json(view, incident);
        else
            grid_add_row(table, incident->id, times_format_short(incident->opened_ms).text,
                         state_of(view, incident), incident->kind, incident->topic, incident->field,
                         incident->reason, NULL);
    }
    if (grid_rows(table) > 1)
        grid_print(table, stdout);
    else if (!view->line->json)
        fputs("no alerts\n", stderr);
    fflush(stdout);
    return unattended;
}

static bool list(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    listing *view = context;
    g_autoptr(event_loop) loop = event_loop_new();
    g_autoptr(alert_book) book =
        alert_book_new(session, &loop->uv, &(alert_book_options){on_event, view});
    view->line = line;
    view->book = book;
    if (!alert_book_catch_up(book, error))
        return false;
    line->findings = print_all(view) > 0 && !view->follow;
    view->live = view->follow;
    if (view->follow)
        event_loop_run(loop);
    return true;
}

static int list_command(int argc, char **argv)
{
    listing view = {0};
    const GOptionEntry options[] = {
        {"follow", 'f', 0, G_OPTION_ARG_NONE, &view.follow,
         "Go on to print each alert as it opens or closes", NULL},
        {"open", 0, 0, G_OPTION_ARG_NONE, &view.only_open, "Leave out those that have closed",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule alerts", NULL,
        "Lists alerts. Exits with 1 if any is open, and neither acknowledged nor muted.\n"
        "See also: ferrule alerts ack|mute|unmute|mutes|forward --help",
        "ferrule alerts --follow", options};
    return admin_run(&syntax, argc, argv, list, &view);
}

/* The id that `prefix` starts, or NULL. */
static char *find_id(admin_session *session, const char *prefix, ferrule_error *error)
{
    g_autoptr(alert_book) book = alert_book_read(session, error);
    if (!book)
        return NULL;
    const GPtrArray *alerts = alert_book_alerts(book);
    const char *found = NULL;
    size_t count = 0;
    for (guint i = 0; i < alerts->len; i++) {
        const char *id = ((alert *)alerts->pdata[i])->incident->id;
        if (g_str_has_prefix(id, prefix) && count++ == 0)
            found = id;
    }
    if (count != 1)
        error_format(error, FERRULE_INVALID,
                     "%zu alerts have an id that starts \"%.40s\"; run: ferrule alerts", count,
                     prefix);
    return count == 1 ? g_strdup(found) : NULL;
}

static bool acknowledge(admin_session *session, command_line *line, void *context,
                        ferrule_error *error)
{
    char *note = *(char **)context;
    g_autofree char *id = find_id(session, line->operands[0], error);
    pb_permit order = pb_permit_empty();
    order.action = PERMIT_ACK;
    order.object = id;
    order.detail = note ? note : "";
    if (!id || !alert_book_give_order(session, &order, error))
        return false;
    command_report(line, json_pack("{ss}", "acknowledged", id), "acknowledged %s", id);
    return true;
}

static int ack_command(int argc, char **argv)
{
    char *note = NULL;
    const GOptionEntry options[] = {
        {"note", 0, 0, G_OPTION_ARG_STRING, &note, "For the audit log", "TEXT"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule alerts ack", "ID",
        "Says that someone is dealing with an alert. The start of its id will do.",
        "ferrule alerts ack 3fa9c2 --note \"probe replaced\"", options};
    return admin_run(&syntax, argc, argv, acknowledge, &note);
}

/* An `until_ms` of 0 ends the mute. */
static bool order_mute(admin_session *session, const command_line *line, int64_t until_ms,
                       ferrule_error *error)
{
    pb_permit order = pb_permit_empty();
    order.action = PERMIT_MUTE;
    order.object = line->operands[0];
    order.until_ms = until_ms;
    if (!alert_book_give_order(session, &order, error))
        return false;
    command_report(line,
                   json_pack("{ss sI}", "filter", order.object, "until_ms", (json_int_t)until_ms),
                   "%s is %s%s", order.object, until_ms ? "muted until " : "no longer muted",
                   until_ms ? times_format_short(until_ms).text : "");
    return true;
}

static bool mute(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    const char *duration = *(char **)context;
    uint32_t seconds;
    if (!times_parse_duration("--for", duration ? duration : "1h", &seconds, error))
        return false;
    if (!topic_filter_is_valid(line->operands[0]))
        return error_set(error, FERRULE_INVALID, "\"%.100s\" is not a topic or a topic filter",
                         line->operands[0]);
    if (seconds == 0 || seconds > MAX_MUTE_SECONDS)
        return error_set(error, FERRULE_INVALID, "--for is from 1s to %s",
                         times_format_duration(MAX_MUTE_SECONDS).text);
    return order_mute(session, line, clock_wall_ms() + seconds * INT64_C(1000), error);
}

static bool unmute(admin_session *session, command_line *line, void *context G_GNUC_UNUSED,
                   ferrule_error *error)
{
    g_autoptr(alert_book) book = alert_book_read(session, error);
    if (!book)
        return false;
    g_autoptr(GList) mutes = alert_book_mutes(book, clock_wall_ms());
    for (const GList *node = mutes; node; node = node->next)
        if (strcmp(((pb_permit *)node->data)->object, line->operands[0]) == 0)
            return order_mute(session, line, 0, error);
    return error_set(error, FERRULE_INVALID,
                     "no mute has the filter \"%.100s\"; run: ferrule alerts mutes",
                     line->operands[0]);
}

static bool list_mutes(admin_session *session, command_line *line, void *context G_GNUC_UNUSED,
                       ferrule_error *error)
{
    g_autoptr(alert_book) book = alert_book_read(session, error);
    if (!book)
        return false;
    g_autoptr(GList) mutes = alert_book_mutes(book, clock_wall_ms());
    for (const GList *node = mutes; node; node = node->next) {
        const pb_permit *order = node->data;
        command_report(line,
                       json_pack("{ss sI ss}", "filter", order->object, "until_ms",
                                 (json_int_t)order->until_ms, "muted_by", order->actor),
                       "%s is muted until %s, by %s", order->object,
                       times_format_short(order->until_ms).text, order->actor);
    }
    if (!mutes && !line->json)
        fputs("no mutes\n", stderr);
    return true;
}

static int mute_command(int argc, char **argv)
{
    char *duration = NULL;
    const GOptionEntry options[] = {
        {"for", 0, 0, G_OPTION_ARG_STRING, &duration, "How long (default: 1h)", "DURATION"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {"ferrule alerts mute", "FILTER",
                                   "Keeps alerts on these topics from being forwarded, for a time.",
                                   "ferrule alerts mute 'line1/oven/#' --for 4h", options};
    return admin_run(&syntax, argc, argv, mute, &duration);
}

static int unmute_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule alerts unmute", "FILTER",
                                   "Ends the mute that was given with this very filter.",
                                   "ferrule alerts unmute 'line1/oven/#'", NULL};
    return admin_run(&syntax, argc, argv, unmute, NULL);
}

static int mutes_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule alerts mutes", NULL, "Lists the mutes in force.",
                                   "ferrule alerts mutes", NULL};
    return admin_run(&syntax, argc, argv, list_mutes, NULL);
}

static int forward_command(int argc G_GNUC_UNUSED, char **argv)
{
    return command_exec("ferrule-forward", argv);
}

int alerts_command(int argc, char **argv)
{
    static const command commands[] = {
        {"list", "List alerts", list_command},
        {"ack", "Acknowledge one", ack_command},
        {"mute", "Mute topics for a time", mute_command},
        {"unmute", "End a mute", unmute_command},
        {"mutes", "List the mutes in force", mutes_command},
        {"forward", "Send alerts to a webhook, Alertmanager or syslog", forward_command},
        {0},
    };
    return command_names_one(argc, argv) ? command_dispatch("ferrule alerts", commands, argc, argv)
                                         : list_command(argc, argv);
}
