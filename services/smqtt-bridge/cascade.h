/* Passes sealed frames on chosen topics from one broker to another, through a spool. */
#ifndef BRIDGE_CASCADE_H
#define BRIDGE_CASCADE_H

#include "services/smqtt-bridge/config.h"

typedef struct cascade cascade;

/* The links are those that the two brokers are read on. */
MUST_CHECK cascade *cascade_new(const service_context *service, const bridge_config *config,
                                const cascade_config *own, mqtt_link *source, mqtt_link *target,
                                ferrule_error *error);

/* Finish every cascade before freeing any link. */
void cascade_finish(cascade *onward);
void cascade_free(cascade *onward);

/* Every sealed frame from the source, from one thread at a time. */
void cascade_offer(cascade *onward, const pb_frame *frame);

#endif
