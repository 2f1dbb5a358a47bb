/* `ferrule anomaly scan`: the service's detector, run over the rows of a table. */
#ifndef DETECT_SCAN_H
#define DETECT_SCAN_H

#include <glib.h>

#include "services/anomalyd/detect/monitor.h"

int scan_command(int argc, char **argv);

/* What scan.c gathers and scan_output.c presents */

typedef struct {
    monitor_incident last; /* its latest report, with strings of its own */
    size_t line;           /* of the file, where the fault began */
} scan_incident;

typedef struct {
    const char *path;
    bool has_time; /* if not, each row's time is its number in seconds */
    size_t rows, columns;
    const char **names;
    GArray *incidents;
    GArray *times, **values; /* of doubles; kept only for a report */
} scan_result;

void scan_print_incidents(const scan_result *result, bool json);
MUST_CHECK bool scan_write_report(const scan_result *result, const char *path,
                                  ferrule_error *error);

#endif
