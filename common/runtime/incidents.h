/* The stream of incidents, which `ferrule alerts` reads. */
#ifndef RUNTIME_INCIDENTS_H
#define RUNTIME_INCIDENTS_H

#include "common/runtime/stream.h"

MUST_CHECK bool incidents_ensure(bus *link, ferrule_error *error);

/* An incident whose id depends only on the text, so that any replica gives it the same one. */
pb_incident *incident_new(const char *identity_format, ...) G_GNUC_PRINTF(1, 2);

/* Stores it unless that event of that incident is there already. */
MUST_CHECK stream_outcome incidents_put(bus *link, const pb_incident *incident,
                                        ferrule_error *error);

#endif
