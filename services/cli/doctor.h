/* What the checks of `ferrule doctor` share: what could be learnt of the deployment, and how a
 * check says what it found. */
#ifndef CLI_DOCTOR_H
#define CLI_DOCTOR_H

#include "common/runtime/admin.h"
#include "services/keyd/config.h"
#include "services/smqtt-bridge/config.h"

enum { DOCTOR_WAIT_SECONDS = 3 };

typedef struct {
    command_line *line;
    const char *check; /* the one that is running */
    unsigned problems, unknowns;

    char **monitors; /* NATS's monitoring URLs; or NULL */
    bool may_probe;
    uint32_t horizon_seconds;

    /* Each of these is NULL if it could not be had, and the error beside it says why. */
    admin_session *session; /* its link may be NULL too */
    ferrule_error no_bus;
    GPtrArray *services; /* of pb_service_status, asked for between the two times */
    int64_t asked_ms, answered_ms;
    pb_admin_result *overview;
    ferrule_error no_overview;
    const keyd_config *keyd;
    ferrule_error no_keyd_config;
    const bridge_config *bridge;
    ferrule_error no_bridge_config;
} doctor;

void doctor_fine(doctor *visit, const char *format, ...) G_GNUC_PRINTF(2, 3);
void doctor_problem(doctor *visit, const char *fix, const char *format, ...) G_GNUC_PRINTF(3, 4);
void doctor_unknown(doctor *visit, const char *fix, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The check cannot be made, for a reason that another check reports. */
void doctor_blocked(doctor *visit, const ferrule_error *reason);

/* Reports it as a problem, and returns true, if that time has passed or is within the horizon. */
bool doctor_expires(doctor *visit, const char *what, int64_t time_ms, const char *fix);

bus *doctor_bus(const doctor *visit);

/* doctor_services.c */
void doctor_check_services(doctor *visit);
void doctor_check_clocks(doctor *visit);
void doctor_check_queues(doctor *visit);

/* doctor_nats.c */
void doctor_check_nats(doctor *visit);
void doctor_check_disk(doctor *visit);

/* doctor_broker.c */
void doctor_check_brokers(doctor *visit);
void doctor_check_broker_queues(doctor *visit);

/* doctor_gateway.c */
void doctor_check_gateways(doctor *visit);

/* doctor_expiry.c */
void doctor_check_credentials(doctor *visit);
void doctor_check_certificates(doctor *visit);

/* doctor_folder.c */
void doctor_check_permissions(doctor *visit);
void doctor_check_journal(doctor *visit);
void doctor_check_restore(doctor *visit);

/* doctor_network.c. These give NULL or 0 if there is no answer. Free the texts with g_free. */
char *doctor_fetch_page(const char *url);
char *doctor_read_greeting(const char *url, int usual_port);
int64_t doctor_read_tls_expiry(const char *url, int usual_port);

#endif
