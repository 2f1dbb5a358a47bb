/* A spool whose far end is an MQTT publisher. */
#ifndef BRIDGE_COURIER_H
#define BRIDGE_COURIER_H

#include "common/runtime/pump.h"
#include "common/sdk/member/wrap.h"
#include "services/smqtt-bridge/config.h"

typedef struct {
    const char *name;
    const wrap_key *key; /* for messages that are plaintext; or NULL */
    void (*on_pressure)(void *source, bool full);
    void *source;

    /* These may wait a while. FERRULE_UNREACHABLE means to try again; any other failure drops the
     * message, which is counted and logged. */
    bool (*publish)(void *sink, const pb_frame *message, ferrule_error *error);
    bool (*flush)(void *sink, ferrule_error *error);
    /* Optional: may choose another way. If it says so, the round is published again from its start.
     */
    bool (*reroute)(void *sink);
    void *sink;
} courier_options;

typedef struct courier courier;

MUST_CHECK courier *courier_new(const service_context *service, const bridge_config *config,
                                const courier_options *options, ferrule_error *error);
void courier_free(courier *path);

pump *courier_pump(const courier *path);

/* From one thread at a time. */
void courier_accept(courier *path, const pb_frame *message);

/* A sink and a source that are an mqtt_link. */
bool courier_publish_to_link(void *link, const pb_frame *message, ferrule_error *error);
bool courier_flush_link(void *link, ferrule_error *error);
void courier_pause_link(void *link, bool full);

/* Borrows its arguments. */
pb_frame courier_frame(const char *topic, bytes payload, int qos, bool retained);
int courier_flags(const pb_frame *message);

#endif
