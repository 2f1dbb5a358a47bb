/* What the detectors find, as incidents for the bus. */
#ifndef ANOMALYD_INCIDENT_STORE_H
#define ANOMALYD_INCIDENT_STORE_H

#include "common/runtime/incidents.h"
#include "common/runtime/metrics.h"
#include "services/anomalyd/detect/monitor.h"
#include "services/anomalyd/traffic/watch.h"

/* Its id depends only on the series and the reading, so any replica gives a fault the same one. */
pb_incident *incident_from_monitor(const monitor_incident *found);

pb_incident *incident_from_traffic(const traffic_incident *found, const char *broker);

/* Stores some of the first `most` of a queue of pb_incident, except events that are there already.
 * Returns how many it took from the queue, and adds the openings that it stored to `opened`. */
guint incident_store_drain(bus *link, GQueue *incidents, guint most, metric *opened);

#endif
