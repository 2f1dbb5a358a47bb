#ifndef BRIDGE_CONFIG_H
#define BRIDGE_CONFIG_H

#include "common/runtime/service.h"
#include "common/runtime/telemetry.h"
#include "common/sdk/mqtt/link.h"

/* How to reach a broker. It is the first member of the structs that use it. */
typedef struct {
    char *url;
    char *username;
    char *password;
    char *ca_file;
    char *certificate_file;
    char *key_file;
    char *client_id;
    uint32_t protocol;
} connection_config;

enum { PROTOCOL_5 = 1, PROTOCOL_3_1_1 };

typedef struct {
    connection_config connection;
    char *name;
    char **topics;
    char **plain;
} broker_config;

typedef struct {
    char *from;
    char *to;
    char **topics;
} cascade_config;

typedef struct {
    char *name;
    char *identity;
    connection_config local;
    char **seal;
    char **open;
    char **devices;
    bool sign_each;
} adaptor_config;

typedef struct {
    uint32_t id;
    char *topic;
} predefined_config;

/* For sorting and searching an array of pointers to them. */
int predefined_config_compare(const void *one, const void *other);

typedef struct {
    char *name;
    char *listen;
    connection_config broker;
    char **topics;
    char **plain;
    GPtrArray *predefined; /* in order of id, once checked */
    uint32_t max_clients;
    uint32_t max_payload;
} gateway_config;

typedef struct {
    service_config service;
    char *state_folder;
    uint32_t spool_megabytes;
    telemetry_config telemetry;
    GPtrArray *brokers, *cascades, *adaptors, *gateways;
} bridge_config;

extern const config_field bridge_config_fields[];

#define BRIDGE_ENVIRONMENT "FERRULE_BRIDGE"

MUST_CHECK bool bridge_config_check(const void *config, ferrule_error *error);

/* Its position among the brokers, or -1. */
int bridge_config_find_broker(const bridge_config *config, const char *name);

/* Whether some topic matches a filter in each list. */
bool filters_overlap(char *const *some, char *const *others);

mqtt_link_options connection_options(const connection_config *connection);

/* Whether it has the address and port of that URL, however either is spelt. */
bool connection_leads_to(const connection_config *connection, const char *url);

/* The configured client id, or one that is made once and kept under `name`. Whoever knows it could
 * take over the session and the messages queued for it, so a made one is random. */
MUST_CHECK char *connection_client_id(const bridge_config *config,
                                      const connection_config *connection, const char *name,
                                      ferrule_error *error);

/* A file in the state folder. */
char *bridge_state_path(const bridge_config *config, const char *name, const char *suffix);

#endif
