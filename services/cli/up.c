#include "services/cli/commands.h"
#include "services/cli/stack.h"

typedef struct {
    site_wishes wishes;
    char *password_file;
} up_options;

static bool run(command_line *line, void *context, ferrule_error *error)
{
    const up_options *given = context;
    g_autofree char *password = NULL;
    if (!command_read_secret(given->password_file, "FERRULE_BROKER_PASSWORD", &password, error))
        return false;
    site_wishes wishes = given->wishes;
    wishes.password = password;
    g_autoptr(site) home = site_prepare(line->directory, &wishes, error);
    if (!home)
        return false;
    g_autoptr(supervisor) keeper = supervisor_new(home->directory);
    if (!stack_start(home, keeper, error))
        return false;
    g_autofree char *url = site_broker_url(home, true);
    if (supervisor_attend(keeper, 0))
        command_report(line, json_pack("{sb ss}", "ready", true, "broker", url),
                       "ready: broker %s, folder %s", url, home->directory);
    fflush(stdout);
    while (supervisor_attend(keeper, 100))
        continue;
    return true;
}

int up_command(int argc, char **argv)
{
    up_options given = {0};
    site_wishes *wishes = &given.wishes;
    const GOptionEntry options[] = {
        {"port", 'p', 0, G_OPTION_ARG_INT, &wishes->port,
         "The broker's port on 127.0.0.1; the next nine are used too (default: 11883)", "N"},
        {"listen", 0, 0, G_OPTION_ARG_STRING, &wishes->listen,
         "Also serve other hosts at this address, over TLS, on port N+5", "ADDRESS"},
        {"broker", 0, 0, G_OPTION_ARG_STRING, &wishes->broker,
         "Use the plant's own broker instead: mqtt://HOST:PORT or mqtts://", "URL"},
        {"cafile", 0, 0, G_OPTION_ARG_FILENAME, &wishes->ca_file,
         "That broker's certificate authority", "FILE"},
        {"username", 0, 0, G_OPTION_ARG_STRING, &wishes->username, "The bridge's login there",
         "NAME"},
        {"password-file", 0, 0, G_OPTION_ARG_FILENAME, &given.password_file,
         "That login's password (or $FERRULE_BROKER_PASSWORD)", "FILE"},
        {"observe", 0, 0, G_OPTION_ARG_STRING_ARRAY, &wishes->observe,
         "Watch these plain topics for faults, storing them unencrypted; may be repeated",
         "FILTER"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule up", NULL,
        "Runs Mosquitto, NATS, keyd, smqtt-bridge and anomalyd until it is stopped, and restarts "
        "any that dies.\n"
        "It sets the folder up on first use, and remembers the options; give one as '' to undo it.",
        "ferrule up --listen 192.168.1.20", options};
    return command_run(&syntax, argc, argv, run, &given);
}
