/* `ferrule alerts forward`: a program of its own, so that `ferrule` need not load libcurl. */
#include <signal.h>

#include "common/runtime/times.h"
#include "services/anomalyd/forward/forwarder.h"

typedef struct {
    char *urls[DESTINATION_KINDS];
    char *ca_file, *token_file, *name, *resend;
    gboolean only_new;
} forward_options;

/* @FILE stands for that file's first line. */
static bool choose_url(const forward_options *given, destination_kind *kind, char **url,
                       ferrule_error *error)
{
    int count = 0;
    for (destination_kind each = 0; each < DESTINATION_KINDS; each++)
        if (given->urls[each] && count++ == 0)
            *kind = each;
    if (count != 1)
        return error_set(error, FERRULE_INVALID,
                         "give one of --webhook, --alertmanager and --syslog; run a forwarder for "
                         "each destination");
    if (*given->urls[*kind] == '@')
        return command_read_secret(given->urls[*kind] + 1, NULL, url, error);
    *url = g_strdup(given->urls[*kind]);
    return true;
}

static destination *open_destination(const forward_options *given, ferrule_error *error)
{
    destination_options options = {.ca_file = given->ca_file};
    g_autofree char *url = NULL, *token = NULL;
    if (!choose_url(given, &options.kind, &url, error) ||
        (given->token_file && !command_read_secret(given->token_file, NULL, &token, error)) ||
        !times_parse_duration("--resend", given->resend ? given->resend : "1m",
                              &options.resend_seconds, error))
        return NULL;
    if (options.resend_seconds == 0 || (given->resend && options.kind != TO_ALERTMANAGER)) {
        error_format(error, FERRULE_INVALID,
                     "--resend goes with --alertmanager, and is 1s or more");
        return NULL;
    }
    options.url = g_strstrip(url);
    options.token = token ? g_strstrip(token) : NULL;
    return destination_new(&options, error);
}

static bool forward(command_line *line, void *context, ferrule_error *error)
{
    const forward_options *given = context;
    if (given->name && config_check_name(given->name))
        return error_set(error, FERRULE_INVALID, "--name takes %s", config_check_name(given->name));
    g_autoptr(destination) target = open_destination(given, error);
    g_autoptr(admin_session) session = target ? admin_open_offline(line->directory, error) : NULL;
    if (!session)
        return false;
    g_autofree char *stem =
        g_build_filename(line->directory, "data/forward",
                         given->name ? given->name : destination_name(target), NULL);
    g_autoptr(bookmark) mark = bookmark_open(stem, error);
    return mark && (session->link = bus_connect(&session->config.bus, BUS_EVENTUALLY, error)) &&
           forwarder_run(
               &(forwarder_options){session, line, target, mark, given->only_new && mark->is_new},
               error);
}

int main(int argc, char **argv)
{
    forward_options given = {0};
    const GOptionEntry options[] = {
        {"webhook", 0, 0, G_OPTION_ARG_STRING, &given.urls[TO_WEBHOOK],
         "Post each event here, as JSON; @FILE reads a secret URL from a file", "URL"},
        {"alertmanager", 0, 0, G_OPTION_ARG_STRING, &given.urls[TO_ALERTMANAGER],
         "Fire and resolve alerts in this Alertmanager", "URL"},
        {"syslog", 0, 0, G_OPTION_ARG_STRING, &given.urls[TO_SYSLOG],
         "Send CEF to tcp://HOST:PORT or udp://HOST:PORT", "URL"},
        {"cafile", 0, 0, G_OPTION_ARG_FILENAME, &given.ca_file,
         "The destination's certificate authority (default: the system's)", "FILE"},
        {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &given.token_file, "A bearer token", "FILE"},
        {"resend", 0, 0, G_OPTION_ARG_STRING, &given.resend,
         "How often Alertmanager hears of open alerts again (default: 1m)", "DURATION"},
        {"name", 0, 0, G_OPTION_ARG_STRING, &given.name,
         "Keep its position under this name (default: the kind, host and port)", "NAME"},
        {"new", 0, 0, G_OPTION_ARG_NONE, &given.only_new,
         "On its first run, leave out the events that are already stored", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule alerts forward", NULL,
        "Sends alerts to one destination as they open and close, until it is stopped.\n"
        "It retries through an outage, and its next run goes on from where this one ended.",
        "ferrule alerts forward --alertmanager http://127.0.0.1:9093", options};
    signal(SIGPIPE, SIG_IGN);
    return command_run(&syntax, argc, argv, forward, &given);
}
