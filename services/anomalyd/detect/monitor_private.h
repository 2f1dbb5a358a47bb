#ifndef DETECT_MONITOR_PRIVATE_H
#define DETECT_MONITOR_PRIVATE_H

#include "services/anomalyd/detect/device.h"

struct monitor {
    device_context context;
    GPtrArray *devices; /* in order of arrival, so that every walk over them repeats */
    GHashTable *by_topic;
    payload parsed;
    int64_t next_silence_check_ms;
    int64_t stream_ms;
    double next_expiry_ms; /* no device can be forgotten before this */
    char *turned_away;     /* the topic of the open series-limit incident */
    int64_t turned_away_ms;
    bool restoring;
};

device *monitor_add_device(monitor *watcher, const char *topic);
field *monitor_add_field(monitor *watcher, device *source, const char *name);

/* Whether there is a place for one more series, once devices long gone have been forgotten. If not,
 * a series-limit incident is open. */
bool monitor_find_place(monitor *watcher, const char *topic);

/* Closes that incident if there is room to spare. */
void monitor_review_limit(monitor *watcher, int64_t time_ms);

#endif
