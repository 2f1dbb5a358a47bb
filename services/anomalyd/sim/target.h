/* The broker that a run is aimed at. Only --broker can name one on another machine. */
#ifndef SIM_TARGET_H
#define SIM_TARGET_H

#include <glib.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "common/runtime/admin.h"

#define TARGET_DEFAULT_URL "mqtt://127.0.0.1:1883"

/* As on the command line. Any may be NULL. */
typedef struct {
    char *url, *username, *password_file, *ca_file;
} target_wishes;

typedef struct {
    char *url, *host, *username, *password;
    struct sockaddr_storage address;
    socklen_t address_size;
    SSL_CTX *tls; /* or NULL */
} sim_target;

/* `own` is the deployment's broker, or NULL. It is the default if it is on loopback, and its login
 * goes to it alone. Nothing is connected. Clear `target` whether or not this succeeds. */
MUST_CHECK bool sim_target_choose(const target_wishes *wishes, const admin_broker_config *own,
                                  sim_target *target, ferrule_error *error);
void sim_target_clear(sim_target *target);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sim_target, sim_target_clear)

#endif
