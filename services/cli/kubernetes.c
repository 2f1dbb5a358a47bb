#include "services/cli/kubernetes.h"

#include <unistd.h>

#include "common/sdk/member/file.h"
#include "common/sdk/member/wrap.h"
#include "services/cli/bus_users.h"
#include "services/keyd/cli/enrolment.h"

enum { MAX_SECRET_BYTES = 1 << 20 };

/* Each pod mounts its own Secret and no other. */
static const struct {
    const char *component, *user;
    const char *const *files; /* in secrets/ */
} plans[] = {
    {"keyd", "keyd", LIST("keyring.json", "anomalyd.enrolment")},
    {"smqtt-bridge", "bridge", LIST("broker-ca.pem")},
    {"coap-edge", "coap-edge", NULL},
    {"anomalyd", "anomalyd", LIST("anomalyd.identity", "checkpoint.key")},
    {"vulnd", "vulnd", NULL},
    {"malxd", "malxd", NULL},
    {"forwarder", "forwarder", LIST("observer.json")},
    {"backup", "admin", LIST("keyring.json", "admin.json")},
    {"test", "admin", LIST("admin.json")},
    {"nats", NULL, LIST("bus.pem", "bus.key", "users.conf")},
    {"mosquitto", NULL, LIST("broker.pem", "broker.key", "mosquitto.passwords")},
};

static char *secret_path(const site *home, const char *name)
{
    return g_build_filename(home->directory, "secrets", name, NULL);
}

static bool write_secret(const site *home, const char *name, const char *text, ferrule_error *error)
{
    g_autofree char *path = secret_path(home, name);
    return file_write(path, bytes_of_text(text), error);
}

static void put(json_t *data, const char *key, bytes value)
{
    g_autofree char *encoded = g_base64_encode(value.data, value.size);
    json_object_set_new(data, key, json_string(encoded));
}

static void put_text(json_t *data, const char *key, const char *text)
{
    if (text)
        put(data, key, bytes_of_text(text));
}

static bool put_file(json_t *data, const char *key, const char *path, ferrule_error *error)
{
    g_autoptr(secret_bytes) content = file_read(path, MAX_SECRET_BYTES, error);
    if (content)
        put(data, key, bytes_of_array(content));
    return content != NULL;
}

/* What is not a file of secrets/. */
static bool put_particulars(const site *home, const char *component, json_t *data,
                            ferrule_error *error)
{
    g_autoptr(json_t) anchor = json_hex(home->keys.anchor, sizeof home->keys.anchor);
    if (strcmp(component, "anomalyd") == 0)
        put_text(data, "anchor", json_string_value(anchor));
    if (strcmp(component, "coap-edge") == 0)
        put_text(data, "member-password", site_password(home, "broker-member"));
    if (strcmp(component, "backup") == 0) {
        put_text(data, "keyd-bus-password", site_password(home, "keyd"));
        put_text(data, "passphrase", site_password(home, "backup"));
    }
    if (strcmp(component, "smqtt-bridge") != 0)
        return true;
    bool bundled = !site_setting(home, "broker");
    put_text(data, "broker-username", bundled ? "bridge" : site_setting(home, "username"));
    put_text(data, "broker-password",
             bundled ? site_password(home, "broker-bridge") : site_setting(home, "password"));
    put_text(data, "gateway-username", bundled ? "member" : site_setting(home, "username"));
    put_text(data, "gateway-password",
             bundled ? site_password(home, "broker-member") : site_setting(home, "password"));
    return !site_setting(home, "ca_file") ||
           put_file(data, "broker-ca.pem", site_setting(home, "ca_file"), error);
}

static bool append_secret(GString *text, const site *home, size_t row, ferrule_error *error)
{
    const char *release = site_setting(home, "release");
    json_t *data = json_object();
    g_autoptr(json_t) secret =
        json_pack("{ss ss s{so ss s{ss ss}} so}", "apiVersion", "v1", "kind", "Secret", "metadata",
                  "name", json_sprintf("%s-%s", release, plans[row].component), "namespace",
                  site_setting(home, "namespace"), "labels", "app.kubernetes.io/name", "ferrule",
                  "app.kubernetes.io/instance", release, "data", data);
    g_autofree char *authority = secret_path(home, "bus-ca.pem");
    if (plans[row].user)
        put_text(data, "bus-password", site_password(home, plans[row].user));
    for (const char *const *name = plans[row].files; name && *name; name++) {
        g_autofree char *path = secret_path(home, *name);
        if (!put_file(data, *name, path, error))
            return false;
    }
    if (!put_file(data, "bus-ca.pem", authority, error) ||
        !put_particulars(home, plans[row].component, data, error))
        return false;
    g_autofree char *spelt = json_dumps(secret, JSON_INDENT(2));
    g_string_append_printf(text, "---\n%s\n", spelt);
    return true;
}

static char *service_host(const site *home, const char *component)
{
    return g_strdup_printf("%s-%s.%s.svc", site_setting(home, "release"), component,
                           site_setting(home, "namespace"));
}

char *kubernetes_url(const site *home, const char *scheme, const char *component, int port)
{
    g_autofree char *inside = service_host(home, component);
    const char *outside = site_setting(home, "listen");
    return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, outside ? outside : inside, port, "", NULL,
                      NULL);
}

static bool issue_certificates(const site *home, ferrule_error *error)
{
    g_autofree char *nats = service_host(home, "nats"), *peers = g_strconcat("*.", nats, NULL),
                    *broker = service_host(home, "mosquitto");
    return site_issue_certificate(home, "bus", LIST(nats, peers, "localhost"), error) &&
           site_issue_certificate(home, "broker", LIST(broker, site_setting(home, "listen")),
                                  error);
}

static bool write_servers_files(const site *home, ferrule_error *error)
{
    g_autoptr(GString) users = g_string_new(NULL);
    bus_users_write(users, home);
    g_autofree char *logins = site_broker_logins(home);
    return write_secret(home, "users.conf", users->str, error) &&
           write_secret(home, "mosquitto.passwords", logins, error);
}

/* keyd is not running yet, so it is left the change that makes anomalyd its first member. */
static bool enrol_anomalyd(const site *home, const admin_session *session, ferrule_error *error)
{
    g_autofree char *path = secret_path(home, "anomalyd.identity"),
                    *change_path = secret_path(home, "anomalyd.enrolment");
    if (access(path, F_OK) == 0)
        return true;
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    const enrolment_wish wish = enrolment_of_anomalyd(path);
    g_autoptr(enrolment) member = enrolment_prepare(session, &wish, order, error);
    if (!member)
        return false;
    member->who.number = 1;
    g_autoptr(GByteArray) change = message_pack(order->changes[0]->add_member);
    return file_write(change_path, bytes_of_array(change), error) &&
           identity_save(path, &member->who, error);
}

/* A credential that keyd does not know, which serves to check keyd's signatures. */
static bool write_observer(const site *home, ferrule_error *error)
{
    g_autofree char *path = secret_path(home, "observer.json");
    admin_credential observer = {.deployment = home->keys};
    admin_credential_draw_key(&observer);
    return access(path, F_OK) == 0 || admin_credential_save(path, "observer", &observer, error);
}

bool kubernetes_write(const site *home, ferrule_error *error)
{
    g_autofree char *key_path = secret_path(home, "checkpoint.key"),
                    *path = site_path(home, KUBERNETES_SECRETS_FILE);
    const admin_session offline = {.credential.deployment = home->keys};
    if (!issue_certificates(home, error) || !write_servers_files(home, error) ||
        !file_keep_random(key_path, &(wrap_key){0}, sizeof(wrap_key), error) ||
        !enrol_anomalyd(home, &offline, error) || !write_observer(home, error) ||
        !site_write_client(home, error))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t row = 0; row < G_N_ELEMENTS(plans); row++)
        if (!append_secret(text, home, row, error))
            return false;
    return file_write(path, bytes_of_text(text->str), error);
}
