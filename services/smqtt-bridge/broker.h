/* All that the bridge does for one broker. It holds no key: it tells a frame only by its shape. */
#ifndef BRIDGE_BROKER_H
#define BRIDGE_BROKER_H

#include "services/smqtt-bridge/config.h"

typedef struct broker broker;

/* Make all of them, add the cascades, and start them. Finish all before freeing any. */
MUST_CHECK broker *broker_new(const service_context *service, const bridge_config *config,
                              const broker_config *own, ferrule_error *error);
MUST_CHECK bool broker_add_cascade(broker *from, broker *to, const cascade_config *cascade,
                                   ferrule_error *error);
void broker_start(broker *site);
void broker_finish(broker *site);
void broker_free(broker *site);

bool broker_is_ready(broker *site, ferrule_error *problem);
void broker_describe(broker *site, pb_service_status *status);

#endif
