/* The two ways to set a deployment up. */
#include "services/cli/commands.h"
#include "services/cli/kubernetes.h"
#include "services/cli/stack.h"

typedef struct {
    site_wishes wishes;
    char *password_file;
    gboolean kubernetes;
} up_options;

#define BROKER_OPTIONS(given)                                                                      \
    {"broker",                                                                                     \
     0,                                                                                            \
     0,                                                                                            \
     G_OPTION_ARG_STRING,                                                                          \
     &(given).wishes.broker,                                                                       \
     "Use the plant's own broker instead: mqtt://HOST:PORT or mqtts://",                           \
     "URL"},                                                                                       \
        {"cafile",                                                                                 \
         0,                                                                                        \
         0,                                                                                        \
         G_OPTION_ARG_FILENAME,                                                                    \
         &(given).wishes.ca_file,                                                                  \
         "That broker's certificate authority",                                                    \
         "FILE"},                                                                                  \
        {"username",                                                                               \
         0,                                                                                        \
         0,                                                                                        \
         G_OPTION_ARG_STRING,                                                                      \
         &(given).wishes.username,                                                                 \
         "The bridge's login there",                                                               \
         "NAME"},                                                                                  \
    {                                                                                              \
        "password-file", 0, 0, G_OPTION_ARG_FILENAME, &(given).password_file,                      \
            "That login's password (or $FERRULE_BROKER_PASSWORD)", "FILE"                          \
    }

static site *prepare(const command_line *line, const up_options *given, ferrule_error *error)
{
    g_autofree char *password = NULL;
    if (!command_read_secret(given->password_file, "FERRULE_BROKER_PASSWORD", &password, error))
        return NULL;
    site_wishes wishes = given->wishes;
    wishes.password = password;
    wishes.kubernetes = given->kubernetes;
    return site_prepare(line->directory, &wishes, error);
}

static bool run(command_line *line, void *context, ferrule_error *error)
{
    g_autoptr(site) home = prepare(line, context, error);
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
        {"mqtt-sn", 0, 0, G_OPTION_ARG_STRING, &given.wishes.mqtt_sn,
         "Serve MQTT-SN, which has no login, at this address on UDP port N (default: 127.0.0.1; "
         "none with --broker)",
         "ADDRESS"},
        BROKER_OPTIONS(given),
        {"observe", 0, 0, G_OPTION_ARG_STRING_ARRAY, &wishes->observe,
         "Watch these plain topics for faults, storing them unencrypted; may be repeated",
         "FILTER"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule up", NULL,
        "Runs Mosquitto, NATS and the services until it is stopped, and restarts "
        "any that dies.\n"
        "It sets the folder up on first use, and remembers the options; give one as '' to undo it.",
        "ferrule up --listen 192.168.1.20", options};
    return command_run(&syntax, argc, argv, run, &given);
}

static bool initialise(command_line *line, void *context, ferrule_error *error)
{
    const up_options *given = context;
    if (!given->kubernetes)
        return error_set(
            error, FERRULE_INVALID,
            "add --kubernetes; on one machine, `ferrule up` sets its folder up itself");
    g_autoptr(site) home = prepare(line, given, error);
    if (!home)
        return false;
    g_autofree char *path = site_path(home, KUBERNETES_SECRETS_FILE);
    const char *release = site_setting(home, "release"), *space = site_setting(home, "namespace");
    command_report(line,
                   json_pack("{ss ss ss}", "secrets", path, "release", release, "namespace", space),
                   "Keep %s safe. Next: kubectl apply -f %s && helm install %s helm -n %s",
                   home->directory, path, release, space);
    return true;
}

int init_command(int argc, char **argv)
{
    up_options given = {0};
    const GOptionEntry options[] = {
        {"kubernetes", 0, 0, G_OPTION_ARG_NONE, &given.kubernetes, "For the Helm chart", NULL},
        {"release", 0, 0, G_OPTION_ARG_STRING, &given.wishes.release,
         "The Helm release's name (default: ferrule)", "NAME"},
        {"namespace", 'n', 0, G_OPTION_ARG_STRING, &given.wishes.namespace,
         "Its namespace (default: ferrule)", "NAME"},
        {"listen", 0, 0, G_OPTION_ARG_STRING, &given.wishes.listen,
         "The name or address at which devices reach the bundled broker", "ADDRESS"},
        BROKER_OPTIONS(given),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule init", NULL,
        "Makes a deployment's keys, passwords and certificates, and writes them as Kubernetes "
        "Secrets.\n"
        "Run again, it keeps the keys and passwords, and renews the certificates.",
        "ferrule init --kubernetes --listen mqtt.plant.example --dir plant", options};
    return command_run(&syntax, argc, argv, initialise, &given);
}
