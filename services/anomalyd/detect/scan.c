#include "services/anomalyd/detect/scan.h"

#include <math.h>

#include "common/io/table.h"
#include "common/runtime/command.h"
#include "services/anomalyd/detect/payload.h"
#include "services/anomalyd/detect/series.h"

enum { REPORT_MAX_READINGS = 20 * 1000 * 1000, LINES_KEPT = SERIES_PENDING + EPISODE_RIPENING };

typedef struct {
    char *learn, *report, *model, **ignored;
    gboolean scores;
} scan_options;

/* A fault is reported a few readings after it begins, so each column remembers their lines. */
typedef struct {
    size_t position; /* in the table */
    uint64_t readings;
    size_t lines[LINES_KEPT];
} scan_column;

typedef struct {
    scan_options options;
    command_line line;
    table *input;
    lab_model *model;
    monitor *watcher;
    scan_column *columns;
    double *row;
    int64_t previous_ms;
    size_t backward_rows, first_backward_line;
    scan_result result;
} scan;

static void clear_incident(void *element)
{
    scan_incident *event = element;
    g_free((char *)event->last.field);
    g_free((char *)event->last.reason);
}

static void scan_clear(scan *run)
{
    for (size_t index = 0; run->result.values && index < run->result.columns; index++)
        g_array_unref(run->result.values[index]);
    g_free(run->result.values);
    g_clear_pointer(&run->result.times, g_array_unref);
    g_clear_pointer(&run->result.incidents, g_array_unref);
    g_free(run->result.names);
    g_free(run->columns);
    g_free(run->row);
    monitor_free(run->watcher);
    lab_model_free(run->model);
    table_close(run->input);
    command_line_clear(&run->line);
    g_free(run->options.learn);
    g_free(run->options.report);
    g_free(run->options.model);
    g_strfreev(run->options.ignored);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scan, scan_clear)

static size_t first_line_of(const scan *run, const monitor_incident *report)
{
    for (size_t index = 0; index < run->result.columns && report->kind != FAULT_SILENT; index++) {
        const scan_column *column = &run->columns[index];
        if (strcmp(run->result.names[index], report->field) == 0)
            return column->lines[(column->readings - 1 - report->readings_since) % LINES_KEPT];
    }
    return table_line(run->input);
}

static void on_incident(void *context, const monitor_incident *report)
{
    scan *run = context;
    GArray *incidents = run->result.incidents;
    scan_incident fresh = {*report, first_line_of(run, report)};
    fresh.last.field = g_strdup(report->field);
    fresh.last.reason = g_strdup(report->reason);
    for (guint index = incidents->len; !report->open && index-- > 0;) {
        scan_incident *known = &g_array_index(incidents, scan_incident, index);
        if (known->last.open && known->last.reading == report->reading &&
            known->last.opened_ms == report->opened_ms &&
            strcmp(known->last.field, report->field) == 0) {
            clear_incident(known);
            known->last = fresh.last;
            return;
        }
    }
    g_array_append_val(incidents, fresh);
}

static bool mark_ignored(const scan *run, bool *ignored, ferrule_error *error)
{
    for (char **name = run->options.ignored; name && *name; name++) {
        int position = table_find(run->input, *name);
        if (position < 0)
            return error_set(error, FERRULE_INVALID, "%s has no column \"%s\"; check --ignore",
                             run->result.path, *name);
        ignored[position] = true;
    }
    return true;
}

static bool choose_columns(scan *run, ferrule_error *error)
{
    scan_result *result = &run->result;
    size_t width = table_width(run->input);
    g_autofree bool *ignored = g_new0(bool, width);
    if (!mark_ignored(run, ignored, error))
        return false;
    run->columns = g_new0(scan_column, width);
    run->row = g_new(double, width);
    result->names = g_new(const char *, width);
    for (size_t position = 0; position < width; position++) {
        const char *name = table_name(run->input, position);
        if (!table_is_numeric(run->input, position) || ignored[position])
            continue;
        if (strlen(name) > PAYLOAD_MAX_NAME)
            return error_set(error, FERRULE_INVALID,
                             "%s: the name of column %zu is over %d bytes; shorten it",
                             result->path, position + 1, PAYLOAD_MAX_NAME);
        run->columns[result->columns].position = position;
        result->names[result->columns++] = name;
    }
    if (result->columns == 0 || result->columns > MONITOR_MAX_FIELDS)
        return error_set(error, FERRULE_INVALID,
                         "%s has %zu columns of numbers; give a table with 1 to %d, and a row for "
                         "each time",
                         result->path, result->columns, MONITOR_MAX_FIELDS);
    return true;
}

static bool start_monitor(scan *run, ferrule_error *error)
{
    guint64 learn = 0;
    if (run->options.learn &&
        !g_ascii_string_to_unsigned(run->options.learn, 10, 1, UINT32_MAX, &learn, NULL))
        return error_set(error, FERRULE_INVALID,
                         "--learn takes a number of rows, not \"%s\"; for example: --learn 1440",
                         run->options.learn);
    monitor_options options = {
        .learn_readings = (uint32_t)learn, .on_incident = on_incident, .context = run};
    run->watcher = monitor_new(&options, error);
    if (!run->watcher || !run->options.model)
        return run->watcher != NULL;
    run->model = lab_model_read(run->options.model, error);
    monitor_use_model(run->watcher, run->model);
    return run->model != NULL;
}

static bool prepare(scan *run, ferrule_error *error)
{
    scan_result *result = &run->result;
    result->path = run->line.operands[0];
    result->incidents = g_array_new(FALSE, FALSE, sizeof(scan_incident));
    g_array_set_clear_func(result->incidents, clear_incident);
    if (!start_monitor(run, error))
        return false;
    run->input = table_open(result->path, error);
    if (!run->input || !choose_columns(run, error))
        return false;
    result->has_time = table_has_time(run->input);
    if (run->options.report) {
        result->times = g_array_new(FALSE, FALSE, sizeof(double));
        result->values = g_new(GArray *, result->columns);
        for (size_t index = 0; index < result->columns; index++)
            result->values[index] = g_array_new(FALSE, FALSE, sizeof(double));
    }
    return true;
}

static bool keep_for_report(scan *run, int64_t time_ms, ferrule_error *error)
{
    scan_result *result = &run->result;
    if (result->rows * result->columns > REPORT_MAX_READINGS)
        return error_set(error, FERRULE_INVALID,
                         "%s has over 20 million readings, too many to plot; split it, or leave "
                         "out --report",
                         result->path);
    double time = (double)time_ms / (result->has_time ? 1 : 1000);
    g_array_append_val(result->times, time);
    for (size_t index = 0; index < result->columns; index++)
        g_array_append_val(result->values[index], run->row[index]);
    return true;
}

static void print_score(const scan *run, double score)
{
    bool alarm = monitor_get_totals(run->watcher).open_incidents > 0;
    if (run->result.rows == 1 && !run->line.json)
        puts("line,score,alarm");
    printf(run->line.json ? "{\"line\":%zu,\"score\":%.4f,\"alarm\":%d}\n" : "%zu,%.4f,%d\n",
           table_line(run->input), alarm ? MAX(score, 0.5) : score, alarm);
}

static bool scan_row(scan *run, ferrule_error *error)
{
    scan_result *result = &run->result;
    int64_t time_ms = (int64_t)++result->rows * 1000;
    if (result->has_time && !table_time(run->input, &time_ms, error))
        return false;
    if (result->rows > 1 && time_ms < run->previous_ms && run->backward_rows++ == 0)
        run->first_backward_line = table_line(run->input);
    run->previous_ms = time_ms;
    for (size_t index = 0; index < result->columns; index++) {
        scan_column *column = &run->columns[index];
        if (!table_number(run->input, column->position, &run->row[index], error))
            return false;
        if (!isnan(run->row[index]))
            column->lines[column->readings++ % LINES_KEPT] = table_line(run->input);
    }
    double score =
        monitor_feed_row(run->watcher, "", time_ms, result->names, run->row, result->columns);
    if (run->options.scores)
        print_score(run, score);
    return monitor_flush(run->watcher, error) &&
           (!run->options.report || keep_for_report(run, time_ms, error));
}

static bool scan_rows(scan *run, ferrule_error *error)
{
    table_step step;
    while ((step = table_next(run->input, error)) == TABLE_ROW)
        if (!scan_row(run, error))
            return false;
    return step == TABLE_END;
}

/* A series that never left its learning period was not judged, which is not the same as healthy. */
static bool summarise(const scan *run, ferrule_error *error)
{
    monitor_totals totals = monitor_get_totals(run->watcher);
    guint found = run->result.incidents->len;
    if (totals.learning == totals.series && found == 0 && !run->options.scores)
        return error_set(error, FERRULE_INVALID,
                         "%s: all %zu rows went into learning, so none was judged; give a longer "
                         "file, or a smaller --learn (at least %d)",
                         run->result.path, run->result.rows, MONITOR_LEAST_LEARN);
    fprintf(stderr, "%u %s in %zu rows of %" G_GUINT64_FORMAT " series", found,
            found == 1 ? "incident" : "incidents", run->result.rows, totals.series);
    if (totals.learning > 0)
        fprintf(stderr, "; %" G_GUINT64_FORMAT " had too few readings to be judged",
                totals.learning);
    fputc('\n', stderr);
    if (run->backward_rows > 0)
        fprintf(stderr,
                "%zu rows go back in time, first at line %zu; they were judged in the file's "
                "order, so sort it oldest first\n",
                run->backward_rows, run->first_backward_line);
    return true;
}

int scan_command(int argc, char **argv)
{
    g_auto(scan) run = {0};
    scan_options *options = &run.options;
    const GOptionEntry entries[] = {
        {"learn", 0, 0, G_OPTION_ARG_STRING, &options->learn,
         "Take the first ROWS readings as healthy (default: 200)", "ROWS"},
        {"scores", 0, 0, G_OPTION_ARG_NONE, &options->scores,
         "Print each row's score and alarm state as CSV, in place of the incidents", NULL},
        {"report", 0, 0, G_OPTION_ARG_FILENAME, &options->report,
         "Also plot each series with its incidents", "FILE.html"},
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &options->model,
         "Add the verdicts of a model from `ferrule anomaly train`", "FILE"},
        {"ignore", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->ignored,
         "Leave a column out; may be repeated", "COLUMN"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        .name = "ferrule anomaly scan",
        .operands = "FILE",
        .summary = "Finds sensor faults in a table of readings (- for standard input), with the "
                   "detector that anomalyd runs.\nExits with 1 if there is an incident.",
        .example = "ferrule anomaly scan boiler.csv --learn 1440 --report boiler.html",
        .options = entries,
    };
    ferrule_error error;
    if (!command_parse(&syntax, argc, argv, &run.line, &error) || !prepare(&run, &error) ||
        !scan_rows(&run, &error))
        return command_fail(&error);
    if (!options->scores)
        scan_print_incidents(&run.result, run.line.json);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        error_format(&error, FERRULE_SYSTEM, "cannot write the results; check the disk or pipe");
        return command_fail(&error);
    }
    if (!summarise(&run, &error) ||
        (options->report && !scan_write_report(&run.result, options->report, &error)))
        return command_fail(&error);
    return run.result.incidents->len > 0 ? EXIT_FINDINGS : EXIT_FINE;
}
