#include <sys/statvfs.h>

#include "common/sdk/member/file.h"
#include "services/cli/bus_users.h"
#include "services/cli/kubernetes.h"

#define BANNER "# Written by `ferrule up`, which leaves it alone once you edit it. "

/* A JSON value is YAML too, and NATS reads it as well. Takes the value. */
static void append_value(GString *text, const char *key, json_t *taken)
{
    g_autoptr(json_t) value = taken;
    g_autofree char *spelt = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    if (spelt)
        g_string_append_printf(text, "%s: %s\n", key, spelt);
}

static void append_text(GString *text, const char *key, const char *value)
{
    append_value(text, key, value ? json_string(value) : NULL);
}

static void append_bus(GString *text, const site *home, const char *user)
{
    if (kubernetes_is_site(home))
        g_string_append(text, "bus:\n  url: tls://localhost:4222 # kubectl port-forward\n"
                              "  ca_file: ../secrets/bus-ca.pem\n  replicas: 3\n");
    else
        g_string_append_printf(text, "bus:\n  url: nats://127.0.0.1:%d\n",
                               site_port(home, SITE_NATS));
    append_text(text, "  username", user);
    append_text(text, "  password", site_password(home, user));
}

static void append_service(GString *text, const site *home, const char *user, int port)
{
    append_bus(text, home, user);
    g_string_append_printf(text, "http:\n  listen: 127.0.0.1:%d\n", site_port(home, port));
}

static void append_observed(GString *text, const site *home, const char *key)
{
    append_value(text, key, json_incref(json_object_get(home->settings, "observe")));
}

static char *coap_url(const site *home, const char *scheme, const char *host, int port)
{
    return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, host, site_port(home, port), "", NULL, NULL);
}

static char *edge_url_for_members(const site *home)
{
    const char *address = site_setting(home, "listen");
    if (kubernetes_is_site(home))
        return kubernetes_url(home, "coaps", "coap-edge", 5684);
    return address ? coap_url(home, "coaps", site_public_host(home), SITE_COAP_DTLS)
                   : coap_url(home, "coap", "127.0.0.1", SITE_COAP);
}

/* Members are not given the login to a plant's own broker: that one is the bridge's. */
static void write_client(GString *text, const site *home)
{
    g_autofree char *url = site_broker_url(home, true);
    bool own_broker = !site_setting(home, "broker");
    append_bus(text, home, "admin");
    g_string_append(
        text, "administrator: ../secrets/admin.json\n# What new members are told.\nbroker:\n");
    append_text(text, "  url", url);
    append_text(text, "  username", own_broker ? "member" : NULL);
    append_text(text, "  password", own_broker ? site_password(home, "broker-member") : NULL);
    append_text(text, "  ca_file",
                own_broker && g_str_has_prefix(url, "mqtts") ? "../secrets/broker-ca.pem"
                                                             : site_setting(home, "ca_file"));
    g_autofree char *edge = edge_url_for_members(home);
    append_text(text, "  coap", edge);
}

static void write_keyd(GString *text, const site *home)
{
    append_service(text, home, "keyd", SITE_KEYD);
    g_string_append(text,
                    "keyring: ../secrets/keyring.json\n"
                    "manage_keyring: true\n"
                    "journal: ../revocations.journal\n"
                    "restore_order: ../restore.order\n"
                    "# nats-server 2.9 cannot sync each write, so keyd syncs its file system.\n"
                    "sync_folder: ../data/nats\n");
}

/* Telemetry gets a quarter of the disk at most, which leaves room for keys. */
static uint64_t telemetry_megabytes(const site *home)
{
    struct statvfs disk = {0};
    statvfs(home->directory, &disk);
    return CLAMP(((uint64_t)disk.f_bavail * disk.f_frsize >> 20) / 4 / 64 * 64, 64, 1024);
}

/* A gateway lends its login to all who reach it, so one to the plant's broker must be asked for. */
static void append_gateway(GString *text, const site *home, const char *url)
{
    const char *address = site_setting(home, "mqtt_sn");
    bool own_broker = !site_setting(home, "broker");
    if (!address && !own_broker)
        return;
    g_autofree char *listen =
        g_uri_join(G_URI_FLAGS_NONE, NULL, NULL, address ? address : "127.0.0.1",
                   site_port(home, SITE_MQTT_SN), "", NULL, NULL);
    g_string_append(text, "gateways:\n  - name: main\n");
    append_text(text, "    listen", listen + strlen("//"));
    g_string_append(text, "    broker:\n");
    append_text(text, "      url", url);
    append_text(text, "      username", own_broker ? "member" : site_setting(home, "username"));
    append_text(text, "      password",
                own_broker ? site_password(home, "broker-member") : site_setting(home, "password"));
    append_text(text, "      ca_file", site_setting(home, "ca_file"));
}

static void write_bridge(GString *text, const site *home)
{
    g_autofree char *url = site_broker_url(home, false);
    bool own_broker = !site_setting(home, "broker");
    append_service(text, home, "bridge", SITE_BRIDGE);
    g_string_append_printf(text,
                           "state_folder: ../data/bridge\nspool_megabytes: %" G_GUINT64_FORMAT "\n"
                           "telemetry:\n  max_megabytes: %" G_GUINT64_FORMAT
                           "\nbrokers:\n  - name: main\n",
                           telemetry_megabytes(home) / 4, telemetry_megabytes(home));
    append_text(text, "    url", url);
    append_text(text, "    username", own_broker ? "bridge" : site_setting(home, "username"));
    append_text(text, "    password",
                own_broker ? site_password(home, "broker-bridge") : site_setting(home, "password"));
    append_text(text, "    ca_file", site_setting(home, "ca_file"));
    append_observed(text, home, "    plain");
    append_gateway(text, home, url);
}

/* Other hosts come over DTLS, with the login that members have at the broker as its key. */
static void write_edge(GString *text, const site *home)
{
    const char *address = site_setting(home, "listen");
    g_autofree char *udp = coap_url(home, "coap", "127.0.0.1", SITE_COAP),
                    *tcp = coap_url(home, "coap+tcp", "127.0.0.1", SITE_COAP),
                    *dtls =
                        coap_url(home, "coaps", address ? address : "127.0.0.1", SITE_COAP_DTLS);
    append_service(text, home, "coap-edge", SITE_COAP_EDGE);
    g_string_append_printf(text,
                           "state_folder: ../data/coap-edge\nspool_megabytes: %" G_GUINT64_FORMAT
                           "\ntelemetry:\n  max_megabytes: %" G_GUINT64_FORMAT
                           "\nbrokers: [main]\nlogins:\n  - username: member\n",
                           MAX(telemetry_megabytes(home) / 16, 8), telemetry_megabytes(home));
    append_text(text, "    password", site_password(home, "broker-member"));
    append_value(text, "listen", json_pack("[sss]", udp, tcp, dtls));
}

static void write_anomalyd(GString *text, const site *home)
{
    append_service(text, home, "anomalyd", SITE_ANOMALYD);
    g_string_append(
        text,
        "identity: ../secrets/anomalyd.identity\ncheckpoint_key: ../secrets/checkpoint.key\n");
    append_value(text, "anchor", json_hex(home->keys.anchor, sizeof home->keys.anchor));
    append_observed(text, home, "plain");
}

static void write_vulnd(GString *text, const site *home)
{
    append_service(text, home, "vulnd", SITE_VULND);
    g_string_append(text, "assess:\n  data: ../vulnerabilities\n");
}

static void write_malxd(GString *text, const site *home)
{
    append_service(text, home, "malxd", SITE_MALXD);
    g_string_append(text, "malware:\n  model: ../models/malware.model\n");
}

/* The servers run in the deployment's folder. */
static void write_mosquitto(GString *text, const site *home)
{
    g_string_append_printf(
        text,
        "user %s\nallow_anonymous false\npassword_file run/mosquitto.passwords\n"
        "persistence true\npersistence_location data/mosquitto/\nautosave_interval 60\n"
        "# By default it drops all but 1,000 messages for a subscriber that is away.\n"
        "max_queued_messages 1000000\nmax_queued_bytes 1000000000\nmax_inflight_messages 200\n"
        "max_packet_size 600000\npersistent_client_expiration 30d\n"
        "set_tcp_nodelay true\nlog_dest stderr\nlistener %d 127.0.0.1\n",
        g_get_user_name(), site_port(home, SITE_BROKER));
    if (site_setting(home, "listen"))
        g_string_append_printf(
            text, "listener %d %s\ncertfile secrets/broker.pem\nkeyfile secrets/broker.key\n",
            site_port(home, SITE_BROKER_TLS), site_setting(home, "listen"));
}

static void write_nats(GString *text, const site *home)
{
    g_string_append_printf(
        text,
        "listen: 127.0.0.1:%d\nmax_payload: 8MB\n# Each stream has a limit of its own.\n"
        "jetstream {store_dir: \"data/nats\", max_file_store: 1TB}\n",
        site_port(home, SITE_NATS));
    bus_users_write(text, home);
}

/* The first line has a checksum of the rest, by which an edit is known. */
static char *with_banner(const char *body)
{
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, body, -1);
    return g_strdup_printf(BANNER "%.12s\n%s", checksum, body);
}

bool site_has_been_edited(const char *path)
{
    g_autofree char *content = NULL;
    if (!g_file_get_contents(path, &content, NULL, NULL))
        return false;
    const char *newline = strchr(content, '\n');
    g_autofree char *expected = with_banner(newline ? newline + 1 : "");
    return strcmp(content, expected) != 0;
}

static bool write_unless_edited(const site *home, const char *name,
                                void (*write)(GString *text, const site *home),
                                ferrule_error *error)
{
    g_autofree char *path = site_path(home, name);
    if (site_has_been_edited(path)) {
        fprintf(stderr, "%s has been edited, so it is used as it is, whatever the options\n", path);
        return true;
    }
    g_autoptr(GString) body = g_string_new(NULL);
    write(body, home);
    g_autofree char *content = with_banner(body->str);
    return file_write(path, bytes_of_text(content), error);
}

bool site_write_client(const site *home, ferrule_error *error)
{
    return write_unless_edited(home, ADMIN_CONFIG_FILE, write_client, error);
}

bool site_write_configuration(const site *home, ferrule_error *error)
{
    static const struct {
        const char *path;
        void (*write)(GString *text, const site *home);
    } files[] = {
        {ADMIN_CONFIG_FILE, write_client},          {"config/keyd.yaml", write_keyd},
        {"config/smqtt-bridge.yaml", write_bridge}, {"config/anomalyd.yaml", write_anomalyd},
        {"config/vulnd.yaml", write_vulnd},         {"config/malxd.yaml", write_malxd},
        {"config/mosquitto.conf", write_mosquitto}, {"config/nats.conf", write_nats},
        {"config/coap-edge.yaml", write_edge},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (!write_unless_edited(home, files[i].path, files[i].write, error))
            return false;
    g_autofree char *path = site_path(home, "run/mosquitto.passwords"),
                    *logins = site_broker_logins(home);
    return file_write(path, bytes_of_text(logins), error);
}
