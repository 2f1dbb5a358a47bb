/* The stream of incidents. */
#ifndef ANOMALYD_INCIDENT_STORE_H
#define ANOMALYD_INCIDENT_STORE_H

#include "common/runtime/stream.h"
#include "services/anomalyd/detect/monitor.h"

MUST_CHECK bool incident_store_ensure(bus *link, ferrule_error *error);

/* Its id depends only on the series and the reading, so any replica gives a fault the same one. */
pb_incident *incident_from_monitor(const monitor_incident *found);

/* Stores it unless that event of that incident is there already. */
MUST_CHECK stream_outcome incident_store_put(bus *link, const pb_incident *incident,
                                             ferrule_error *error);

#endif
