#include "services/cli/stack.h"

#include <netinet/in.h>
#include <unistd.h>

#include "common/runtime/survey.h"
#include "common/sdk/member/clock.h"
#include "common/sdk/member/file.h"
#include "services/keyd/cli/enrolment.h"
#include "services/keyd/cli/orders.h"

enum { START_MS = 30 * 1000, POLL_MS = 20 };

const char *const stack_services[] = {"keyd",  "smqtt-bridge", "coap-edge", "anomalyd",
                                      "vulnd", "malxd",        NULL};

typedef struct {
    const site *home;
    supervisor *keeper;
    admin_session *session;
    const char *const *awaited;
    int port;
} launch;

static bool try_port(int port, bool to_listen)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    g_auto(file_descriptor) probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return (to_listen ? bind : connect)(probe, (struct sockaddr *)&address, sizeof address) == 0;
}

bool stack_port_is_free(int port)
{
    return try_port(port, true);
}

static bool check_ports(const site *home, ferrule_error *error)
{
    for (int offset = site_setting(home, "broker") ? SITE_NATS : SITE_BROKER; offset < SITE_PORTS;
         offset++)
        if (offset != SITE_BROKER_TLS && !stack_port_is_free(site_port(home, offset)))
            return error_set(error, FERRULE_INVALID,
                             "port %d is in use; choose %d free ones in a row with --port",
                             site_port(home, offset), SITE_PORTS);
    return true;
}

/* Being told to stop ends the wait with FERRULE_OK in `error`. */
static bool await(launch *job, bool (*is_done)(launch *, ferrule_error *), ferrule_error *error)
{
    for (int64_t deadline_ms = clock_steady_ms() + START_MS; !is_done(job, error);) {
        if (clock_steady_ms() > deadline_ms || error->status != FERRULE_UNREACHABLE)
            return false;
        if (!supervisor_attend(job->keeper, POLL_MS))
            return error_set(error, FERRULE_OK, "stopped");
        if (!supervisor_check(job->keeper, error))
            return false;
    }
    return true;
}

static bool is_listening(launch *job, ferrule_error *error)
{
    return try_port(job->port, false) ||
           error_set(error, FERRULE_UNREACHABLE, "nothing is listening on port %d; see %s/logs",
                     job->port, job->home->directory);
}

static bool start_server(launch *job, const char *name, const char *config, int port,
                         ferrule_error *error)
{
    g_autofree char *program = site_find_program(name, error), *path = site_path(job->home, config);
    job->port = site_port(job->home, port);
    return program &&
           supervisor_start(job->keeper, name, (char *[]){program, "-c", path, NULL},
                            port == SITE_BROKER, error) &&
           await(job, is_listening, error);
}

static bool start_service(launch *job, const char *name, ferrule_error *error)
{
    g_autofree char *program = command_sibling(name),
                    *path = g_strdup_printf("%s/config/%s.yaml", job->home->directory, name);
    return supervisor_start(job->keeper, name, (char *[]){program, "--config", path, NULL}, false,
                            error);
}

static bool are_ready(launch *job, ferrule_error *error)
{
    g_autoptr(GPtrArray) answers =
        survey_services(job->session->link, job->awaited, 10 * POLL_MS, error);
    return answers && survey_all_ready(answers, job->awaited, error);
}

/* If its file is gone, so is its key: the member is replaced. */
static bool enrol_anomalyd(launch *job, ferrule_error *error)
{
    g_autofree char *path = site_path(job->home, "secrets/anomalyd.identity");
    if (access(path, F_OK) == 0)
        return true;
    g_autoptr(pb_admin_command) look = pb_admin_command_new(), revoke = pb_admin_command_new();
    message_set_text(&look->show_member, "anomalyd");
    orders_add_named(revoke, CHANGE(REVOKE_MEMBER), "anomalyd");
    g_autoptr(pb_admin_result) found = admin_send(job->session, look, NULL, error);
    g_autoptr(pb_admin_result) revoked =
        found && found->n_members ? admin_send(job->session, revoke, NULL, error) : NULL;
    if (!found || (found->n_members && !revoked))
        return false;
    const enrolment_wish wish = enrolment_of_anomalyd(path);
    g_autoptr(enrolment) member = enrolment_add(job->session, &wish, error);
    return member != NULL;
}

/* After a restore that awaits confirmation anomalyd gets no keys, and the deployment must be up for
 * anyone to confirm it. */
static bool choose_awaited(launch *job, ferrule_error *error)
{
    static const char *const without_anomalyd[] = {"keyd",  "smqtt-bridge", "coap-edge",
                                                   "vulnd", "malxd",        NULL};
    g_autoptr(pb_admin_result) overview = orders_read_overview(job->session, error);
    if (!overview)
        return false;
    job->awaited = overview->deployment->unconfirmed ? without_anomalyd : stack_services;
    if (overview->deployment->unconfirmed)
        fputs("no key is granted until you check the members and run: ferrule confirm\n", stderr);
    return true;
}

/* The first relay to run fixes the number of partitions, and that is to be the bridge. */
bool stack_start(const site *home, supervisor *keeper, ferrule_error *error)
{
    launch job = {
        .home = home, .keeper = keeper, .awaited = (const char *[]){"keyd", "smqtt-bridge", NULL}};
    bool started = check_ports(home, error) &&
                   start_server(&job, "nats-server", "config/nats.conf", SITE_NATS, error) &&
                   (site_setting(home, "broker") ||
                    start_server(&job, "mosquitto", "config/mosquitto.conf", SITE_BROKER, error)) &&
                   start_service(&job, "keyd", error) &&
                   start_service(&job, "smqtt-bridge", error) &&
                   start_service(&job, "vulnd", error) && start_service(&job, "malxd", error) &&
                   (job.session = admin_open(home->directory, error)) &&
                   await(&job, are_ready, error) && start_service(&job, "coap-edge", error) &&
                   enrol_anomalyd(&job, error) && choose_awaited(&job, error) &&
                   start_service(&job, "anomalyd", error) && await(&job, are_ready, error);
    admin_close(job.session);
    return started || error->status == FERRULE_OK;
}
