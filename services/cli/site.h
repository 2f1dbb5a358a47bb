/* The folder of a deployment on one machine, as `ferrule up` keeps it:
 *
 *     secrets/             keys and passwords, made once
 *     config/              written at each start, except for files that someone has edited
 *     data/, logs/, run/   NATS's and the broker's stores and the spools; output; process ids
 *     revocations.journal
 */
#ifndef CLI_SITE_H
#define CLI_SITE_H

#include "common/runtime/admin.h"

/* Ports, counted from the broker's. Those named after a service are for its probes. */
enum {
    SITE_BROKER,
    SITE_MQTT_SN = SITE_BROKER, /* UDP */
    SITE_NATS,
    SITE_KEYD,
    SITE_BRIDGE,
    SITE_ANOMALYD,
    SITE_BROKER_TLS,
    SITE_COAP_DTLS = SITE_BROKER_TLS, /* UDP */
    SITE_COAP,                        /* UDP and TCP */
    SITE_COAP_EDGE,
    SITE_VULND,
    SITE_MALXD,
    SITE_PORTS
};
enum { SITE_DEFAULT_PORT = 11883 };

#define SITE_CLIENTS_FILE "secrets/clients.json"

/* Each is remembered, and stands until it is given again. "" undoes one. */
typedef struct {
    int port;
    char *broker, *ca_file, *username, *password;
    char *listen, *mqtt_sn;
    char **observe;
    const char *release, *namespace; /* in Kubernetes; neither can be changed */
    bool kubernetes;
} site_wishes;

typedef struct {
    char *directory;
    json_t *settings, *clients;
    deployment_keys keys;
    int lock;
} site;

/* Sets the folder up on first use, locks it, and writes its configuration. */
MUST_CHECK site *site_prepare(const char *directory, const site_wishes *wishes,
                              ferrule_error *error);

/* A folder that is set up, and may be in use. It is locked only against other callers of this. */
MUST_CHECK site *site_open(const char *directory, ferrule_error *error);
void site_free(site *home);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(site, site_free)

char *site_path(const site *home, const char *relative);
int site_port(const site *home, int offset);

/* NULL if it is not set. */
const char *site_setting(const site *home, const char *key);

/* Of a user of NATS or of the broker. */
const char *site_password(const site *home, const char *user);
void site_draw_password(site *home, const char *user); /* unless it has one */
char *site_new_password(void);

/* 0 unless `ferrule up` is running that program. */
pid_t site_running_pid(const site *home, const char *program);

/* The broker's URL for Ferrule's own services, or for members. */
char *site_broker_url(const site *home, bool for_members);

/* Whether that is the URL of a broker which `ferrule up` runs in that folder. */
bool site_runs_broker(const char *directory, const char *url);

/* site_config.c */
MUST_CHECK bool site_write_configuration(const site *home, ferrule_error *error);
MUST_CHECK bool site_write_client(const site *home, ferrule_error *error);
bool site_has_been_edited(const char *path);

/* site_tls.c: secrets/STEM.pem and STEM.key for those hosts, from an authority of their own that is
 * made once. */
MUST_CHECK bool site_issue_certificate(const site *home, const char *stem, const char *const *hosts,
                                       ferrule_error *error);

/* Mosquitto's password file. */
char *site_broker_logins(const site *home);

/* The name by which other hosts reach the listener. */
const char *site_public_host(const site *home);

/* Where Debian puts a program, which may be off an ordinary user's PATH. */
MUST_CHECK char *site_find_program(const char *name, ferrule_error *error);

#endif
