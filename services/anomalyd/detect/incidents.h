/* Opens, groups and closes a device's incidents, and tells the monitor's owner. */
#ifndef DETECT_INCIDENTS_H
#define DETECT_INCIDENTS_H

#include "services/anomalyd/detect/device.h"

/* Brings the field's incidents into step with its episodes. */
void incidents_follow(device *source, device_context *context, field *target, int64_t time_ms);

void incidents_hold_silence(device *source, device_context *context, field *target,
                            fault_cause cause, int64_t opened_ms);

void incidents_release(device *source, device_context *context, field *target, size_t hold,
                       fault_ending ending, int64_t time_ms);

/* Fills in the kind and reason of `report`, counts it, and hands it over. `detail` ends the
 * reason's sentence. */
void incidents_announce(device_context *context, monitor_incident report, fault_cause cause,
                        const char *detail);

#endif
