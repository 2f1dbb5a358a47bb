/* Sorts a table's readings into series. A historian exports either a column for each tag, or a row
 * for each reading with its tag beside it; in the second form each tag is a device of its own. */
#ifndef DETECT_SCAN_TABLE_H
#define DETECT_SCAN_TABLE_H

#include "common/io/table.h"
#include "services/anomalyd/detect/series.h"

enum { SCAN_MAX_SERIES = 10000, SCAN_LINES_KEPT = SERIES_PENDING + EPISODE_RIPENING };

typedef struct {
    uint64_t readings;
    /* A fault is reported a few readings after it begins, so their lines are remembered. */
    size_t lines[SCAN_LINES_KEPT];
    GArray *values; /* of doubles, for the latest of its device's times; kept only for a report */
} scan_series;

typedef struct {
    char *tag; /* empty if the table has no tags */
    size_t rows;
    int64_t time_ms;
    GArray *series; /* of scan_series, in the order of scan_table.names */
    GArray *times;  /* of doubles; kept only for a report */
} scan_device;

typedef struct {
    char **tag_columns, **ignored_columns; /* may be NULL */
    char *date_order;                      /* or NULL */
    bool for_report;
} scan_table_options;

typedef struct {
    const char *path;
    bool for_report;
    table *input;
    GArray *tag_columns, *other_columns; /* positions; the latter give no readings so far */
    GHashTable *by_tag;
    GPtrArray *devices;
    GString *tag;
    size_t rows, series, kept_readings;
    size_t repeated_times, forward_rows, backward_rows, first_backward_line;

    /* The current row. With no column of times, its time is its number in seconds. */
    scan_device *device;
    size_t count;
    size_t positions[MONITOR_MAX_FIELDS];
    const char *names[MONITOR_MAX_FIELDS];
    double values[MONITOR_MAX_FIELDS];
} scan_table;

MUST_CHECK scan_table *scan_table_open(const char *path, const scan_table_options *options,
                                       ferrule_error *error);
void scan_table_close(scan_table *source);

MUST_CHECK table_step scan_table_next(scan_table *source, ferrule_error *error);

/* Sentences on how the table was read, wherever its user might expect otherwise. */
GPtrArray *scan_table_remarks(const scan_table *source);

#endif
