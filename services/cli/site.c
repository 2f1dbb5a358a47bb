#include "services/cli/site.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/sdk/member/file.h"
#include "common/sdk/mqtt/endpoint.h"
#include "services/cli/bus_users.h"
#include "services/cli/kubernetes.h"
#include "services/keyd/keyring.h"

#define FORMAT "ferrule-site/1"
#define CLIENTS_FORMAT "ferrule-clients/1"
#define SETTINGS_FILE "secrets/site.json"

char *site_path(const site *home, const char *relative)
{
    return g_build_filename(home->directory, relative, NULL);
}

int site_port(const site *home, int offset)
{
    return (int)json_integer_value(json_object_get(home->settings, "port")) + offset;
}

const char *site_setting(const site *home, const char *key)
{
    return json_string_value(json_object_get(home->settings, key));
}

const char *site_password(const site *home, const char *user)
{
    return json_string_value(json_object_get(json_object_get(home->settings, "passwords"), user));
}

const char *site_public_host(const site *home)
{
    const char *address = site_setting(home, "listen");
    return strcmp(address, "0.0.0.0") == 0 || strcmp(address, "::") == 0 ? g_get_host_name()
                                                                         : address;
}

char *site_broker_url(const site *home, bool for_members)
{
    if (site_setting(home, "broker"))
        return g_strdup(site_setting(home, "broker"));
    if (kubernetes_is_site(home))
        return kubernetes_url(home, "mqtts", "mosquitto", 8883);
    bool tls = for_members && site_setting(home, "listen");
    return g_uri_join(G_URI_FLAGS_NONE, tls ? "mqtts" : "mqtt", NULL,
                      tls ? site_public_host(home) : "127.0.0.1",
                      site_port(home, tls ? SITE_BROKER_TLS : SITE_BROKER), "", NULL, NULL);
}

bool site_runs_broker(const char *directory, const char *url)
{
    g_autofree char *path = g_build_filename(directory, SETTINGS_FILE, NULL);
    g_autoptr(json_t) settings = json_document_load(path, FORMAT, NULL);
    const site home = {.settings = settings};
    g_autofree char *own = site_broker_url(&home, false);
    return settings && !site_setting(&home, "broker") && !kubernetes_is_site(&home) &&
           strcmp(own, url) == 0;
}

char *site_find_program(const char *name, ferrule_error *error)
{
    g_autofree char *in_sbin = g_build_filename("/usr/sbin", name, NULL);
    char *path = g_find_program_in_path(name);
    if (!path && !(path = g_find_program_in_path(in_sbin)))
        error_format(error, FERRULE_INVALID,
                     "%s is not installed; run: sudo apt-get install mosquitto nats-server", name);
    return path;
}

static void remember(site *home, const char *key, const char *value)
{
    if (value && *value)
        json_object_set_new(home->settings, key, json_string(value));
    else if (value)
        json_object_del(home->settings, key);
}

/* Credentials in the URL are taken out of it, so that they reach no log and no member. */
static void remember_broker(site *home, const char *url)
{
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD, NULL);
    g_autofree char *bare =
        parts ? g_uri_to_string_partial(parts, G_URI_HIDE_USERINFO) : g_strdup(url);
    if (g_strcmp0(bare, site_setting(home, "broker")) !=
        0) { /* one broker's password is not for another */
        remember(home, "ca_file", "");
        remember(home, "username", "");
        remember(home, "password", "");
    }
    remember(home, "broker", bare);
    remember(home, "username", parts ? g_uri_get_user(parts) : NULL);
    remember(home, "password", parts ? g_uri_get_password(parts) : NULL);
}

static bool remember_observed(site *home, char **filters, ferrule_error *error)
{
    json_t *list = json_array();
    json_object_set_new(home->settings, "observe", list);
    for (; *filters; filters++) {
        if (**filters && config_check_filter(*filters))
            return error_set(error, FERRULE_INVALID, "--observe is \"%.80s\"; write %s", *filters,
                             config_check_filter(*filters));
        if (**filters)
            json_array_append_new(list, json_string(*filters));
    }
    return true;
}

/* JSON holds nothing else. */
static bool check_text(const char *what, const char *text, ferrule_error *error)
{
    return !text || g_utf8_validate(text, -1, NULL) ||
           error_set(error, FERRULE_INVALID, "%s is not UTF-8; save it as that", what);
}

static bool remember_wishes(site *home, const site_wishes *wishes, ferrule_error *error)
{
    g_autofree char *ca_file = wishes->ca_file && *wishes->ca_file
                                   ? g_canonicalize_filename(wishes->ca_file, NULL)
                                   : g_strdup(wishes->ca_file);
    if (!check_text("the broker's password", wishes->password, error) ||
        !check_text("the path of --cafile", ca_file, error))
        return false;
    if (wishes->port)
        json_object_set_new(home->settings, "port", json_integer(wishes->port));
    if (wishes->broker)
        remember_broker(home, wishes->broker);
    remember(home, "ca_file", ca_file);
    remember(home, "username", wishes->username);
    remember(home, "password", wishes->password);
    remember(home, "listen", wishes->listen);
    remember(home, "mqtt_sn", wishes->mqtt_sn);
    return !wishes->observe || remember_observed(home, wishes->observe, error);
}

static bool check_settings(const site *home, ferrule_error *error)
{
    const char *listen = site_setting(home, "listen");
    const mqtt_link_options broker = {.url = site_setting(home, "broker"),
                                      .ca_file = site_setting(home, "ca_file")};
    if (site_port(home, 0) < 1 || site_port(home, 0) > UINT16_MAX - SITE_PORTS)
        return error_set(error, FERRULE_INVALID, "--port is from 1 to %d", UINT16_MAX - SITE_PORTS);
    if (listen && broker.url)
        return error_set(error, FERRULE_INVALID,
                         "--listen is for Ferrule's own broker, and --broker replaces that; undo "
                         "one by giving it ''");
    if (listen && strspn(listen, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".:-") != strlen(listen))
        return error_set(error, FERRULE_INVALID, "--listen takes an IP address or a host name");
    if (site_setting(home, "mqtt_sn") && !g_hostname_is_ip_address(site_setting(home, "mqtt_sn")))
        return error_set(error, FERRULE_INVALID, "--mqtt-sn takes an IP address of this machine");
    if (!broker.url)
        return (!broker.ca_file && !site_setting(home, "username")) ||
               error_set(error, FERRULE_INVALID, "--cafile and --username go with --broker");
    mqtt_endpoint endpoint;
    bool usable =
        mqtt_endpoint_init(&endpoint, &broker, error) && mqtt_endpoint_is_broker(&endpoint, error);
    mqtt_endpoint_clear(&endpoint);
    return usable;
}

/* People do edit this file, and what is misspelt there must not pass for absent. */
static json_t *load_settings(const char *path, ferrule_error *error)
{
    g_autoptr(json_t) settings = json_document_load(path, FORMAT, error);
    json_error_t fault;
    if (!settings)
        return NULL;
    if (json_unpack_ex(settings, &fault, JSON_VALIDATE_ONLY,
                       "{ss si s{*} s[*] s?s s?s s?s s?s s?s s?s s?s s?s !}", "format", "port",
                       "passwords", "observe", "broker", "ca_file", "username", "password",
                       "listen", "mqtt_sn", "release", "namespace") == 0)
        return g_steal_pointer(&settings);
    error_format(error, FERRULE_INVALID,
                 "%s: %s; undo the edit, and give the option to `ferrule up` instead", path,
                 fault.text);
    return NULL;
}

static json_t *new_settings(void)
{
    return json_pack("{ss si s{} s[]}", "format", FORMAT, "port", SITE_DEFAULT_PORT, "passwords",
                     "observe");
}

char *site_new_password(void)
{
    uint8_t random[16];
    crypto_random(random, sizeof random);
    g_autoptr(json_t) hex = json_hex(random, sizeof random);
    return g_strdup(json_string_value(hex));
}

void site_draw_password(site *home, const char *user)
{
    g_autofree char *password = site_new_password();
    if (!site_password(home, user))
        json_object_set_new(json_object_get(home->settings, "passwords"), user,
                            json_string(password));
}

pid_t site_running_pid(const site *home, const char *program)
{
    g_autofree char *lock_path = site_path(home, "run/up.lock"), *text = NULL,
                    *path = g_strdup_printf("%s/run/%s.pid", home->directory, program);
    g_auto(file_descriptor) lock = open(lock_path, O_RDONLY | O_CLOEXEC);
    bool running = lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) != 0;
    return running && g_file_get_contents(path, &text, NULL, NULL)
               ? (pid_t)g_ascii_strtoull(text, NULL, 10)
               : 0;
}

static bool check_cluster_name(const site *home, const char *key, ferrule_error *error)
{
    const char *name = site_setting(home, key) ? site_setting(home, key) : "";
    return g_regex_match_simple("^[a-z]([a-z0-9-]{0,28}[a-z0-9])?\\z", name, 0, 0) ||
           error_set(
               error, FERRULE_INVALID,
               "the %s \"%.80s\" will not do; write up to 30 lower-case letters, digits and '-'",
               key, name);
}

/* The Secrets and certificates bear these names. And one deployment must not run in two places. */
static bool check_place(site *home, bool is_new, const site_wishes *wishes, ferrule_error *error)
{
    if (is_new && wishes->kubernetes) {
        remember(home, "release", wishes->release ? wishes->release : "ferrule");
        remember(home, "namespace", wishes->namespace ? wishes->namespace : "ferrule");
    }
    if (!is_new && kubernetes_is_site(home) != wishes->kubernetes)
        return error_set(error, FERRULE_INVALID,
                         "%s holds a deployment for %s; name another folder with --dir",
                         home->directory, wishes->kubernetes ? "`ferrule up`" : "Kubernetes");
    if (wishes->kubernetes && (!check_cluster_name(home, "release", error) ||
                               !check_cluster_name(home, "namespace", error)))
        return false;
    if ((wishes->release && g_strcmp0(wishes->release, site_setting(home, "release")) != 0) ||
        (wishes->namespace && g_strcmp0(wishes->namespace, site_setting(home, "namespace")) != 0))
        return error_set(
            error, FERRULE_INVALID,
            "%s is for the release %s in the namespace %s; name another folder with --dir",
            home->directory, site_setting(home, "release"), site_setting(home, "namespace"));
    return true;
}

static bool load_keys_and_clients(site *home, ferrule_error *error)
{
    g_autofree char *keyring_path = site_path(home, "secrets/keyring.json"),
                    *path = site_path(home, SITE_CLIENTS_FILE);
    g_autoptr(keyring) ring = keyring_load(keyring_path, error);
    if (!ring)
        return false;
    home->keys = ring->public_keys;
    home->clients = access(path, F_OK) == 0
                        ? json_document_load(path, CLIENTS_FORMAT, error)
                        : json_pack("{ss s{}}", "format", CLIENTS_FORMAT, "clients");
    return home->clients != NULL;
}

static bool make_folders_and_lock(site *home, ferrule_error *error)
{
    static const char *const folders[] = {"secrets",        "config", "data/nats",
                                          "data/mosquitto", "logs",   "run"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = site_path(home, folders[i]);
        if (!file_make_directory(path, error))
            return false;
    }
    g_autofree char *path = site_path(home, "run/up.lock");
    if ((home->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return file_fail(error, "open", path);
    return flock(home->lock, LOCK_EX | LOCK_NB) == 0 ||
           error_set(
               error, FERRULE_INVALID,
               "`ferrule up` is already running in %s; stop it, or name another folder with --dir",
               home->directory);
}

/* The settings are saved last, so their presence says that the keys were made. */
static bool load_or_found(site *home, const site_wishes *wishes, ferrule_error *error)
{
    g_autofree char *path = site_path(home, SETTINGS_FILE),
                    *keyring_path = site_path(home, "secrets/keyring.json");
    g_autofree char *administrator = site_path(home, "secrets/admin.json");
    bool is_new = access(path, F_OK) != 0;
    home->settings = is_new ? new_settings() : load_settings(path, error);
    if (!home->settings || !check_place(home, is_new, wishes, error) ||
        !remember_wishes(home, wishes, error) || !check_settings(home, error) ||
        (is_new && access(keyring_path, F_OK) != 0 &&
         !keyring_create(keyring_path, administrator, error)))
        return false;
    bus_users_draw_passwords(home);
    for (const char *const *user =
             (const char *[]){"broker-bridge", "broker-member", "backup", NULL};
         *user; user++)
        site_draw_password(home, *user);
    return load_keys_and_clients(home, error) && json_document_save(path, home->settings, error);
}

static bool write_files(const site *home, ferrule_error *error)
{
    if (kubernetes_is_site(home))
        return kubernetes_write(home, error);
    return (!site_setting(home, "listen") ||
            site_issue_certificate(home, "broker", (const char *[]){site_public_host(home), NULL},
                                   error)) &&
           site_write_configuration(home, error);
}

site *site_open(const char *directory, ferrule_error *error)
{
    g_autoptr(site) home = g_new(site, 1);
    *home = (site){.directory = g_strdup(directory), .lock = -1};
    g_autofree char *path = site_path(home, SETTINGS_FILE),
                    *client_path = site_path(home, ADMIN_CONFIG_FILE);
    if (access(path, F_OK) != 0) {
        error_format(error, FERRULE_INVALID,
                     "%s is not the folder of `ferrule up` or `ferrule init`; name that with --dir",
                     directory);
        return NULL;
    }
    bool opened = (home->lock = file_lock_parent(client_path, error)) >= 0 &&
                  (home->settings = load_settings(path, error)) &&
                  load_keys_and_clients(home, error);
    return opened ? g_steal_pointer(&home) : NULL;
}

site *site_prepare(const char *directory, const site_wishes *wishes, ferrule_error *error)
{
    g_autoptr(site) home = g_new(site, 1);
    *home = (site){.directory = g_strdup(directory), .lock = -1};
    bool prepared = make_folders_and_lock(home, error) && load_or_found(home, wishes, error) &&
                    write_files(home, error);
    return prepared ? g_steal_pointer(&home) : NULL;
}

void site_free(site *home)
{
    file_close(home->lock);
    json_decref(home->settings);
    json_decref(home->clients);
    g_free(home->directory);
    g_free(home);
}
