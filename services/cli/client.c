/* `ferrule client`: logins on the bus for other people's programs. */
#include <signal.h>
#include <unistd.h>

#include "common/sdk/member/clock.h"
#include "common/sdk/member/file.h"
#include "services/cli/bus_users.h"
#include "services/cli/commands.h"
#include "services/cli/kubernetes.h"
#include "services/keyd/cli/administrators.h"
#include "services/keyd/cli/orders.h"

enum { MAX_CLIENTS = 256, RELOAD_MS = 10 * 1000, MAX_CA_BYTES = 1 << 20 };

typedef struct {
    gboolean alerts, vulnd, malxd;
    char *role, *out;
} add_options;

/* Takes effect at once under `ferrule up`. */
static bool save(const site *home, ferrule_error *error)
{
    g_autofree char *path = site_path(home, SITE_CLIENTS_FILE);
    if (!json_document_save(path, home->clients, error))
        return false;
    if (kubernetes_is_site(home)) {
        fprintf(stderr,
                "for NATS to know of this, apply %s/" KUBERNETES_SECRETS_FILE
                " again, and restart its pods\n",
                home->directory);
        return kubernetes_write(home, error);
    }
    if (!site_write_configuration(home, error))
        return false;
    pid_t server = site_running_pid(home, "nats-server");
    return !server || kill(server, SIGHUP) == 0 || file_fail(error, "reload", "nats-server");
}

static site *open_site(const char *directory, ferrule_error *error)
{
    g_autoptr(site) home = site_open(directory, error);
    g_autofree char *config = home ? site_path(home, "config/nats.conf") : NULL;
    if (home && site_has_been_edited(config))
        error_format(error, FERRULE_INVALID,
                     "%s has been edited, so Ferrule leaves its users alone; move it aside",
                     config);
    else
        return g_steal_pointer(&home);
    return NULL;
}

static char *spell_rights(const add_options *given, uint32_t role)
{
    return g_strchomp(g_strconcat(role == ROLE(ADMIN) ? "admin " : "", role ? "read-only " : "",
                                  given->alerts || role ? "alerts " : "",
                                  given->vulnd ? "vulnd-jobs " : "",
                                  given->malxd ? "malxd-jobs " : "", NULL));
}

static bool check_new(const site *home, const char *name, const add_options *given,
                      ferrule_error *error)
{
    const json_t *clients = json_object_get(home->clients, "clients");
    if (config_check_name(name) || strchr(name, '.') || !g_ascii_isalnum(*name))
        return error_set(error, FERRULE_INVALID,
                         "\"%.80s\" cannot name a client; start with a letter or digit, and use "
                         "only those, '-' and '_'",
                         name);
    if (bus_users_is_own(name) || json_object_get(clients, name))
        return error_set(error, FERRULE_INVALID, "there is a user %s already; choose another name",
                         name);
    if (json_object_size(clients) >= MAX_CLIENTS)
        return error_set(error, FERRULE_INVALID, "there are %d clients, which is the limit",
                         MAX_CLIENTS);
    if (!given->alerts && !given->vulnd && !given->malxd && !given->role)
        return error_set(error, FERRULE_INVALID,
                         "say what it may do, with --alerts, --vulnd, --malxd or --role");
    if (!given->out || access(given->out, F_OK) == 0)
        return error_set(error, FERRULE_INVALID, "name a new folder for it, with --out FOLDER");
    return true;
}

static bool copy_authority(const char *from, const char *folder, const char *name, json_t *section,
                           ferrule_error *error)
{
    if (!from)
        return true;
    g_autoptr(secret_bytes) pem = file_read(from, MAX_CA_BYTES, error);
    g_autofree char *path = g_build_filename(folder, "secrets", name, NULL);
    json_object_set_new(section, "ca_file", json_sprintf("../secrets/%s", name));
    return pem && file_write(path, bytes_of_array(pem), error);
}

/* It is JSON, which any program can read, and so is YAML too. Only an administrator enrols members,
 * so only one is told their login at the broker. */
static bool write_config(const admin_config *own, const char *folder, const char *name,
                         const char *password, bool enrols, ferrule_error *error)
{
    json_t *urls = json_array();
    for (char **url = own->bus.url; *url; url++)
        json_array_append_new(urls, json_string(*url));
    json_t *login = json_pack("{so ss ss si}", "url", urls, "username", name, "password", password,
                              "replicas", (int)own->bus.replicas),
           *broker = json_pack("{ss ss* ss* ss*}", "url", own->broker.url, "coap", own->broker.coap,
                               "username", enrols ? own->broker.username : NULL, "password",
                               enrols ? own->broker.password : NULL);
    g_autoptr(json_t) config = json_pack("{so so ss}", "bus", login, "broker", broker,
                                         "administrator", "../secrets/admin.json");
    g_autofree char *path = g_build_filename(folder, ADMIN_CONFIG_FILE, NULL);
    return copy_authority(own->bus.ca_file, folder, "bus-ca.pem", login, error) &&
           copy_authority(own->broker.ca_file, folder, "broker-ca.pem", broker, error) &&
           json_document_save(path, config, error);
}

static bool add(command_line *line, void *context, ferrule_error *error)
{
    const add_options *given = context;
    const char *name = line->operands[0];
    uint32_t role = 0;
    g_autoptr(site) home = open_site(line->directory, error);
    if (!home || !check_new(home, name, given, error) ||
        !administrators_parse_role(given->role, &role, error))
        return false;
    g_autoptr(admin_session) session =
        (role ? admin_open : admin_open_offline)(line->directory, error);
    g_autofree char *config = g_build_filename(given->out, "config", NULL),
                    *secrets = g_build_filename(given->out, "secrets", NULL),
                    *credential = g_build_filename(secrets, "admin.json", NULL),
                    *rights = spell_rights(given, role), *password = site_new_password();
    json_object_set_new(json_object_get(home->clients, "clients"), name,
                        json_pack("{ss ss}", "password", password, "rights", rights));
    if (!session || !file_make_directory(config, error) || !file_make_directory(secrets, error) ||
        !administrators_add(session, name, role, credential, error) ||
        !write_config(&session->config, given->out, name, password, role == ROLE(ADMIN), error) ||
        !save(home, error))
        return false;
    g_clear_pointer(&session, admin_close);
    bool reloading = site_running_pid(home, "nats-server");
    for (int64_t deadline_ms = clock_steady_ms() + RELOAD_MS;
         reloading && !(session = admin_open(given->out, error)); g_usleep(20 * 1000))
        if (clock_steady_ms() > deadline_ms)
            return false;
    command_report(line, json_pack("{ss ss}", "name", name, "rights", rights),
                   "%s may use: %s. Its login is in %s; the command takes that as --dir", name,
                   rights, given->out);
    return true;
}

static int add_command(int argc, char **argv)
{
    add_options given = {0};
    const GOptionEntry options[] = {
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &given.out, "A new folder for its credentials",
         "FOLDER"},
        {"alerts", 0, 0, G_OPTION_ARG_NONE, &given.alerts, "It may follow alerts", NULL},
        {"vulnd", 0, 0, G_OPTION_ARG_NONE, &given.vulnd, "It may submit code scans and assessments",
         NULL},
        {"malxd", 0, 0, G_OPTION_ARG_NONE, &given.malxd, "It may submit executables", NULL},
        {"role", 0, 0, G_OPTION_ARG_STRING, &given.role,
         "It is also an administrator: admin, or read-only", "ROLE"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {"ferrule client add", "NAME",
                                   "Gives a program a login on the bus, with only these rights.",
                                   "ferrule client add ci --vulnd --out ci-login", options};
    return command_run(&syntax, argc, argv, add, &given);
}

static bool list(command_line *line, void *context G_GNUC_UNUSED, ferrule_error *error)
{
    g_autoptr(site) home = site_open(line->directory, error);
    const char *name;
    json_t *client;
    json_object_foreach (home ? json_object_get(home->clients, "clients") : NULL, name, client) {
        const char *rights = json_string_value(json_object_get(client, "rights"));
        command_report(line, json_pack("{ss ss}", "name", name, "rights", rights), "%-24s %s", name,
                       rights);
    }
    return home != NULL;
}

static int list_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule client list", NULL, "Lists the clients.",
                                   "ferrule client list", NULL};
    return command_run(&syntax, argc, argv, list, NULL);
}

/* The login goes first, since that needs no keyd. NATS may refuse a connection while it reloads. */
static bool remove_client(command_line *line, void *context G_GNUC_UNUSED, ferrule_error *error)
{
    const char *name = line->operands[0];
    g_autoptr(site) home = open_site(line->directory, error);
    if (!home)
        return false;
    json_t *clients = json_object_get(home->clients, "clients");
    const char *rights =
        json_string_value(json_object_get(json_object_get(clients, name), "rights"));
    if (!rights)
        return error_set(error, FERRULE_INVALID,
                         "there is no client %.80s; run: ferrule client list", name);
    bool administers = strstr(rights, "read-only");
    g_autoptr(admin_session) session = administers ? admin_open(line->directory, error) : NULL;
    json_object_del(clients, name);
    if (!save(home, error))
        return false;
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    orders_add_named(order, CHANGE(REMOVE_ADMINISTRATOR), name);
    g_autoptr(pb_admin_result) result = session ? admin_send(session, order, NULL, error) : NULL;
    if (administers && !result)
        return error_set(error, error->status,
                         "%s. Its login is gone; also run: ferrule admin remove %s", error->message,
                         name);
    command_report(line, json_pack("{ss}", "removed", name), "%s is removed", name);
    return true;
}

static int remove_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule client remove", "NAME",
                                   "Ends a client's login, and its role if it has one.",
                                   "ferrule client remove ci", NULL};
    return command_run(&syntax, argc, argv, remove_client, NULL);
}

int client_command(int argc, char **argv)
{
    static const command commands[] = {
        {"add", "Give a program a login on the bus", add_command},
        {"list", "List them", list_command},
        {"remove", "Remove one", remove_command},
        {0},
    };
    return command_dispatch("ferrule client", commands, argc, argv);
}
