/* Tells the traffic detector of plaintext that was refused before it could reach a broker: its
 * topic, size and time, and never its payload. It has a small spool of its own, so that strangers
 * cannot take the room of frames, and says nothing while that is full. */
#ifndef RUNTIME_WITNESS_H
#define RUNTIME_WITNESS_H

#include "common/runtime/service.h"
#include "common/runtime/telemetry.h"

typedef struct witness witness;

/* Alerts give `name` in place of a broker's. */
MUST_CHECK witness *witness_new(const service_context *service, const telemetry_config *telemetry,
                                const char *state_folder, const char *name, ferrule_error *error);

/* Both accept NULL. */
void witness_see(witness *observer, const char *topic, size_t size);
void witness_free(witness *observer);

#endif
