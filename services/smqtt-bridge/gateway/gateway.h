/* An MQTT-SN 1.2 gateway. It is transparent: each client has a connection of its own to the broker,
 * and a message is acknowledged to its sender only once the other side has acknowledged it. So the
 * gateway holds nothing that a crash could lose. Like the rest of the bridge, it has no key. */
#ifndef GATEWAY_GATEWAY_H
#define GATEWAY_GATEWAY_H

#include "services/smqtt-bridge/config.h"

typedef struct gateway gateway;

MUST_CHECK gateway *gateway_new(const service_context *service, const bridge_config *bridge,
                                const gateway_config *config, ferrule_error *error);
void gateway_free(gateway *door);

#endif
