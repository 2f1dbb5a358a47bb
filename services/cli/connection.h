/* The options that `ferrule pub` and `ferrule sub` share with each other and with Mosquitto's
 * clients. */
#ifndef CLI_CONNECTION_H
#define CLI_CONNECTION_H

#include "common/runtime/command.h"
#include "common/sdk/mqtt/client.h"

typedef struct {
    char *identity;
    char *url, *host, *username, *password, *ca_file, *certificate_file, *key_file, *client_id,
        *version;
    char *will_topic, *will_payload, *state_directory;
    int port, qos, will_qos;
    gboolean will_retain, persistent, sign_each;
    uint64_t max_messages;
} connection_options;

/* Returns `own` and then the shared options, as one table. Free it with g_free. */
GOptionEntry *connection_add_options(connection_options *given, const GOptionEntry *own);

MUST_CHECK bool connection_check(const connection_options *given, ferrule_error *error);

/* Prints trouble on stderr. */
MUST_CHECK ferrule_client *connection_open(const connection_options *given,
                                           ferrule_handlers handlers, ferrule_error *error);

#endif
