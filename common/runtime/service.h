/* The life of a service: configuration, the loop, the bus, probes, status, and draining on SIGTERM.
 * Its main() is one call to service_main. */
#ifndef RUNTIME_SERVICE_H
#define RUNTIME_SERVICE_H

#include "common/runtime/bus.h"
#include "common/runtime/log.h"
#include "common/runtime/metrics.h"
#include "common/runtime/timer.h"
#include "common/sdk/member/clock.h"

typedef struct {
    char *listen; /* NULL for no probes */
} service_http_config;

extern const config_field service_http_fields[];

/* The first members of every service's configuration. */
typedef struct {
    bus_config bus;
    service_http_config http;
} service_config;

#define SERVICE_CONFIG_FIELDS                                                                      \
    CONFIG_FIELD(service_config, bus, CONFIG_SECTION, .fields = bus_config_fields),                \
        CONFIG_FIELD(service_config, http, CONFIG_SECTION, .fields = service_http_fields)

typedef struct {
    uv_loop_t *loop;
    bus *bus;
    metrics *metrics;
    const char *instance;    /* new for every process */
    const void *particulars; /* the definition's */
} service_context;

typedef struct {
    const char *name;
    const char *summary;
    const char *environment_prefix;
    const config_field *fields;
    size_t config_size;
    const void *particulars; /* optional: for a definition that serves several services */

    /* Optional: whether this configuration needs no bus, which is then NULL. */
    bool (*stands_alone)(const void *config);
    /* Optional: what the table of fields cannot check. */
    bool (*check_config)(const void *config, ferrule_error *error);
    /* Returns the service's state, which the others get. The bus may not be connected yet. */
    void *(*start)(const service_context *context, const void *config, ferrule_error *error);
    /* Asked a few times a second. */
    bool (*is_ready)(void *state, ferrule_error *problem);
    /* Optional: adds to the answer to `ferrule status`. */
    void (*describe)(void *state, pb_service_status *status);
    /* Finishes what was accepted, saves, and frees. */
    void (*stop)(void *state);
} service_definition;

int service_main(const service_definition *definition, int argc, char **argv);

#endif
