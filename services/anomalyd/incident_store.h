/* What the detectors find, as incidents for the bus. */
#ifndef ANOMALYD_INCIDENT_STORE_H
#define ANOMALYD_INCIDENT_STORE_H

#include "common/runtime/incidents.h"
#include "services/anomalyd/detect/monitor.h"

/* Its id depends only on the series and the reading, so any replica gives a fault the same one. */
pb_incident *incident_from_monitor(const monitor_incident *found);

#endif
