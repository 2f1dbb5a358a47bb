/* /metrics, /healthz and /readyz, served from a thread of their own. */
#ifndef RUNTIME_PROBES_H
#define RUNTIME_PROBES_H

#include "common/runtime/metrics.h"

typedef struct probes probes;

/* `address` is HOST:PORT. */
MUST_CHECK probes *probes_start(const char *address, metrics *registry, ferrule_error *error);
void probes_stop(probes *server);

/* Call it often from the loop: health is having heard from it in the last minute. `problem` is why
 * the service is not ready, or "". */
void probes_report(probes *server, const char *problem);

#endif
