/* A member that stands in for devices and clients which cannot be changed. It seals what they
 * publish on a local broker, and opens for them what is published to its groups. It also opens and
 * seals again the frames of send-only devices. Its spools are wrapped. */
#ifndef BRIDGE_ADAPTOR_H
#define BRIDGE_ADAPTOR_H

#include "services/smqtt-bridge/config.h"

typedef struct adaptor adaptor;

MUST_CHECK adaptor *adaptor_new(const service_context *service, const bridge_config *config,
                                const adaptor_config *own, ferrule_error *error);
void adaptor_free(adaptor *gateway);
bool adaptor_is_ready(adaptor *gateway, ferrule_error *problem);

#endif
