/* The path from a transport to the telemetry stream: into a spool at once, then on to JetStream in
 * batches. */
#ifndef RUNTIME_RELAY_H
#define RUNTIME_RELAY_H

#include "common/runtime/pump.h"
#include "common/runtime/telemetry.h"

typedef struct relay relay;

/* The relay is the pump's sink; the caller fills in the rest of `options`.
 *
 * A bridge gives no `brokers`, and sets the stream's limits. An edge gives a list, which ends with
 * NULL, and every frame also goes to the stream of commands for each broker in it. */
MUST_CHECK relay *relay_new(bus *link, const telemetry_config *telemetry, char *const *brokers,
                            pump_options options, ferrule_error *error);
void relay_free(relay *path);

pump *relay_pump(const relay *path);

/* From one thread at a time. */
void relay_accept(relay *path, const pb_frame *frame);

#endif
