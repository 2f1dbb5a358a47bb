/* Publishes to one broker the sealed frames stored for it on ferrule.commands.BROKER. Nothing that
 * comes from a broker is ever stored there, so it cannot loop. */
#ifndef BRIDGE_DOWNLINK_H
#define BRIDGE_DOWNLINK_H

#include "services/smqtt-bridge/config.h"

typedef struct downlink downlink;

MUST_CHECK downlink *downlink_new(const service_context *service, const bridge_config *config,
                                  const char *name, mqtt_link *broker, ferrule_error *error);
void downlink_free(downlink *path);
bool downlink_is_ready(const downlink *path, ferrule_error *problem);

#endif
