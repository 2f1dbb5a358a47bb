/* Presents what a scan found: on the terminal, as JSON, and as a page. */
#ifndef DETECT_SCAN_OUTPUT_H
#define DETECT_SCAN_OUTPUT_H

#include "services/anomalyd/detect/scan_table.h"

typedef struct {
    monitor_incident last; /* its latest report; it owns the reason, and borrows the names */
    size_t line;           /* of the file, where the fault began */
    const scan_device *device;
    size_t series; /* of that device */
} scan_incident;

typedef struct {
    scan_table *source;
    GArray *incidents;
    GPtrArray *remarks; /* sentences that sum the scan up */
} scan_result;

void scan_print_incidents(const scan_result *result, bool json);
MUST_CHECK bool scan_write_report(const scan_result *result, const char *path,
                                  ferrule_error *error);

#endif
