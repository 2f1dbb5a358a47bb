#ifndef EDGE_CONFIG_H
#define EDGE_CONFIG_H

#include "common/runtime/service.h"
#include "common/runtime/telemetry.h"
#include "common/sdk/coap/station.h"

typedef struct {
    station_login login;
    char *url;
    char **topics;
    uint32_t window;
} device_config;

typedef struct {
    service_config service;
    char *state_folder;
    uint32_t spool_megabytes;
    telemetry_config telemetry;
    char **listen;
    GPtrArray *logins; /* of station_login */
    char **brokers;
    char **topics;
    GPtrArray *devices; /* of device_config */
    uint32_t history_megabytes;
    uint32_t max_peers;
    uint32_t max_observers;
} edge_config;

extern const config_field edge_config_fields[];

MUST_CHECK bool edge_config_check(const void *config, ferrule_error *error);

#endif
