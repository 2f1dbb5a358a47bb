/* The demo's production line: a few sensors, each of which goes wrong once. */
#ifndef CLI_DEMO_LINE_H
#define CLI_DEMO_LINE_H

#include <glib.h>

#include "services/anomalyd/detect/monitor.h"

enum { DEMO_READINGS = 1000, DEMO_SENSORS = 4 };

typedef struct {
    const char *topic, *field;
    fault_kind fault;
    const char *fault_in_words;
    size_t fault_start;
    double readings[DEMO_READINGS];
} demo_sensor;

/* Always the same line. */
void demo_line_make(demo_sensor sensors[DEMO_SENSORS]);

#endif
