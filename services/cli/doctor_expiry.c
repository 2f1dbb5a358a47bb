/* Checks on what has an end date. */
#include "common/runtime/times.h"
#include "common/sdk/member/certificate.h"
#include "services/cli/doctor.h"
#include "services/keyd/cli/orders.h"

enum { MQTTS_PORT = 8883, MAX_MEMBERS_SHOWN = 50 };

static void check_member(doctor *visit, const pb_member_report *member)
{
    const char *name = member->name;
    bool is_token = member->kind == MEMBER_KIND(TOKEN);
    if (member->expires_ms) {
        g_autofree char *what =
            g_strdup_printf("the %s of %s", is_token ? "unused token" : "certificate", name);
        g_autofree char *fix = g_strdup_printf(
            is_token ? "run `ferrule enrol` on the device in time; or else, for a new token: "
                       "ferrule member add %s --token"
                     : "renew the certificate of %s, and run `ferrule enrol` on it again, with the "
                       "same invitation",
            name);
        doctor_expires(visit, what, member->expires_ms, fix);
    }
    for (size_t i = 0; i < member->n_rights; i++) {
        const pb_rights_report *rights = member->rights[i];
        if (!rights->until_ms)
            continue;
        g_autofree char *what = g_strdup_printf("the membership of %s in %s", name, rights->group);
        g_autofree char *fix = g_strdup_printf(
            "if it is to go on: ferrule member allow %s %s%s%s --for 90d", name, rights->group,
            rights->publish ? " --publish" : "", rights->subscribe ? " --subscribe" : "");
        doctor_expires(visit, what, rights->until_ms, fix);
    }
}

void doctor_check_credentials(doctor *visit)
{
    ferrule_error error = visit->no_overview;
    g_autoptr(GPtrArray) members =
        visit->overview ? orders_read_members(visit->session, &error) : NULL;
    if (!members) {
        doctor_blocked(visit, &error);
        return;
    }
    unsigned before = visit->problems;
    const pb_deployment_report *deployment = visit->overview->deployment;
    if (deployment->n_authorities)
        doctor_expires(visit, "one of the plant's certificate authorities",
                       deployment->authorities_expire_ms,
                       "put the current authorities in a file, and give it to: ferrule trust");
    for (guint i = 0; i < members->len; i++) {
        const pb_member_report *member = members->pdata[i];
        if (visit->problems - before >= MAX_MEMBERS_SHOWN) {
            doctor_unknown(visit, "see them all with: ferrule member list",
                           "%u further members are left out here", members->len - i);
            break;
        }
        if (!member->revoked_ms)
            check_member(visit, member);
    }
    if (visit->problems == before)
        doctor_fine(visit, "no token, member's certificate, membership or authority ends within %s",
                    times_format_duration(visit->horizon_seconds).text);
}

static void judge_certificate(doctor *visit, const char *what, int64_t expiry_ms, const char *fix)
{
    if (!doctor_expires(visit, what, expiry_ms, fix))
        doctor_fine(visit, "%s lasts until %s", what, times_format_short(expiry_ms).text);
}

/* A bundle of authorities is of use until its last has expired. */
static void check_file(doctor *visit, const char *path, bool is_bundle)
{
    ferrule_error error;
    g_autoptr(GByteArray) der = certificate_read_pem(path, &error);
    g_autoptr(certificate_list) all = der ? certificate_parse_list(bytes_of_array(der)) : NULL;
    if (!der) {
        doctor_problem(visit, "put it back, or correct its path", "%s", error.message);
        return;
    }
    int64_t expiry_ms = 0;
    for (int i = 0; i < sk_X509_num(all) && (is_bundle || i == 0); i++)
        expiry_ms = MAX(expiry_ms, certificate_expiry_ms(sk_X509_value(all, i)));
    g_autofree char *what = g_strconcat("the certificate in ", path, NULL);
    judge_certificate(visit, what, expiry_ms, "replace it with a renewed one, and restart");
}

/* False if the URL is not for TLS. */
static bool check_server(doctor *visit, const char *url, const char *ca_file)
{
    if (!g_str_has_prefix(url, "mqtts:") && !g_str_has_prefix(url, "ssl:"))
        return false;
    g_autofree char *what = g_strconcat("the certificate of the broker at ", url, NULL);
    int64_t expiry_ms = doctor_read_tls_expiry(url, MQTTS_PORT);
    if (expiry_ms)
        judge_certificate(visit, what, expiry_ms, "renew it on the broker");
    else
        doctor_unknown(visit, "start the broker, and run this again", "%s cannot be read", what);
    if (ca_file)
        check_file(visit, ca_file, true);
    return true;
}

static bool check_connection(doctor *visit, const connection_config *connection)
{
    if (connection->certificate_file)
        check_file(visit, connection->certificate_file, false);
    return check_server(visit, connection->url, connection->ca_file);
}

void doctor_check_certificates(doctor *visit)
{
    const bridge_config *bridge = visit->bridge;
    if (!bridge || !visit->session) {
        doctor_blocked(visit, bridge ? &visit->no_bus : &visit->no_bridge_config);
        return;
    }
    const admin_config *client = &visit->session->config;
    bool any = false, members_broker_is_done = false;
    for (guint i = 0; i < bridge->brokers->len; i++) {
        const broker_config *broker = bridge->brokers->pdata[i];
        any |= check_connection(visit, &broker->connection);
        members_broker_is_done |= strcmp(broker->connection.url, client->broker.url) == 0;
    }
    for (guint i = 0; i < bridge->adaptors->len; i++)
        any |= check_connection(visit, &((adaptor_config *)bridge->adaptors->pdata[i])->local);
    if (!members_broker_is_done)
        any |= check_server(visit, client->broker.url, client->broker.ca_file);
    if (client->bus.ca_file)
        check_file(visit, client->bus.ca_file, true);
    if (!any)
        doctor_fine(visit, "no broker is reached over TLS, so none has a certificate to expire");
}
