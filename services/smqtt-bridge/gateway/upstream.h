/* MQTT connections on the loop, one for each client of a gateway. Paho will not do here: it
 * acknowledges a message before the device has it, and a link costs a thread. */
#ifndef GATEWAY_UPSTREAM_H
#define GATEWAY_UPSTREAM_H

#include "common/sdk/core/mqtt_packet.h"
#include "services/smqtt-bridge/config.h"

/* The way to one broker. */
typedef struct upstream_route upstream_route;

MUST_CHECK upstream_route *upstream_route_new(uv_loop_t *loop, const connection_config *broker,
                                              ferrule_error *error);
void upstream_route_free(upstream_route *route);

/* Those that are still closing count. */
guint upstream_route_connections(const upstream_route *route);

typedef struct {
    /* From CONNACK on. A message too large for any datagram comes cut short, but still too large.
     */
    void (*on_packet)(void *context, const mqtt_packet *packet);
    /* It is then gone. */
    void (*on_lost)(void *context, const char *reason);
    void *context;
} upstream_handlers;

typedef struct upstream upstream;

/* Handlers run only from the loop, never inside one of these calls. */
upstream *upstream_open(upstream_route *route, const char *client_id, bool clean,
                        upstream_handlers handlers);

/* It need not be connected yet. */
void upstream_send(upstream *link, const mqtt_packet *packet);

/* Whether so much is unsent that nothing more should be added. */
bool upstream_is_congested(const upstream *link);

void upstream_pause_reading(upstream *link, bool paused);

/* Sends what is left and disconnects, by itself. No handler runs again. Accepts NULL. */
void upstream_close(upstream *link);

#endif
