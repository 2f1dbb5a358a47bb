#include "services/anomalyd/detect/scan.h"

#include "common/runtime/command.h"
#include "services/anomalyd/detect/scan_output.h"
#include "services/anomalyd/lab/options.h"

typedef struct {
    char *learn, *report, *model;
    gboolean scores;
    scan_table_options table;
} scan_options;

typedef struct {
    scan_options options;
    command_line line;
    lab_model *model;
    monitor *watcher;
    scan_result result;
} scan;

static void clear_incident(void *element)
{
    g_free((char *)((scan_incident *)element)->last.reason);
}

static void scan_clear(scan *run)
{
    g_clear_pointer(&run->result.remarks, g_ptr_array_unref);
    g_clear_pointer(&run->result.incidents, g_array_unref);
    monitor_free(run->watcher);
    lab_model_free(run->model);
    scan_table_close(run->result.source);
    command_line_clear(&run->line);
    g_free(run->options.learn);
    g_free(run->options.report);
    g_free(run->options.model);
    g_free(run->options.table.date_order);
    g_strfreev(run->options.table.tag_columns);
    g_strfreev(run->options.table.ignored_columns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scan, scan_clear)

/* Every report is about the device of the current row. */
static scan_incident locate(const scan_table *source, const monitor_incident *report)
{
    scan_incident found = {*report, table_line(source->input), source->device, 0};
    while (strcmp(source->names[found.series], report->field) != 0)
        found.series++;
    const scan_series *own = &g_array_index(source->device->series, scan_series, found.series);
    if (report->kind != FAULT_SILENT)
        found.line = own->lines[(own->readings - 1 - report->readings_since) % SCAN_LINES_KEPT];
    found.last.topic = source->device->tag;
    found.last.field = source->names[found.series];
    found.last.reason = g_strdup(report->reason);
    return found;
}

static void on_incident(void *context, const monitor_incident *report)
{
    scan *run = context;
    GArray *incidents = run->result.incidents;
    scan_incident fresh = locate(run->result.source, report);
    for (guint index = incidents->len; !report->open && index-- > 0;) {
        scan_incident *known = &g_array_index(incidents, scan_incident, index);
        if (known->last.open && known->device == fresh.device && known->series == fresh.series &&
            known->last.reading == report->reading && known->last.opened_ms == report->opened_ms) {
            clear_incident(known);
            known->last = fresh.last;
            return;
        }
    }
    g_array_append_val(incidents, fresh);
}

static bool start_monitor(scan *run, ferrule_error *error)
{
    guint64 learn = 0;
    if (run->options.learn &&
        !g_ascii_string_to_unsigned(run->options.learn, 10, 1, UINT32_MAX, &learn, NULL))
        return error_set(error, FERRULE_INVALID,
                         "--learn takes a number of rows, not \"%s\"; for example: --learn 1440",
                         run->options.learn);
    monitor_options options = {.learn_readings = (uint32_t)learn,
                               .max_series = SCAN_MAX_SERIES,
                               .on_incident = on_incident,
                               .context = run};
    run->watcher = monitor_new(&options, error);
    if (!run->watcher || !run->options.model)
        return run->watcher != NULL;
    run->model = lab_model_read(run->options.model, error);
    monitor_use_model(run->watcher, run->model);
    return run->model != NULL;
}

static bool prepare(scan *run, ferrule_error *error)
{
    const char *path = run->line.operands[0];
    run->result.incidents = g_array_new(FALSE, FALSE, sizeof(scan_incident));
    g_array_set_clear_func(run->result.incidents, clear_incident);
    run->options.table.for_report = run->options.report != NULL;
    return option_output(run->options.report, path, error) && start_monitor(run, error) &&
           (run->result.source = scan_table_open(path, &run->options.table, error));
}

static void print_score(const scan *run, double score)
{
    bool alarm = monitor_get_totals(run->watcher).open_incidents > 0;
    if (run->result.source->rows == 1 && !run->line.json)
        puts("line,score,alarm");
    printf(run->line.json ? "{\"line\":%zu,\"score\":%.4f,\"alarm\":%d}\n" : "%zu,%.4f,%d\n",
           table_line(run->result.source->input), alarm ? MAX(score, 0.5) : score, alarm);
}

static bool scan_rows(scan *run, ferrule_error *error)
{
    scan_table *source = run->result.source;
    table_step step;
    while ((step = scan_table_next(source, error)) == TABLE_ROW) {
        double score = monitor_feed_row(run->watcher, source->device->tag, source->device->time_ms,
                                        source->names, source->values, source->count);
        if (run->options.scores)
            print_score(run, score);
        if (!monitor_flush(run->watcher, error))
            return false;
    }
    return step == TABLE_END;
}

/* A series that never left its learning period was not judged, which is not the same as healthy. */
static bool check_judged(const scan *run, ferrule_error *error)
{
    const scan_table *source = run->result.source;
    monitor_totals totals = monitor_get_totals(run->watcher);
    if (totals.series == 0)
        return error_set(error, FERRULE_INVALID,
                         "%s has no column of numbers; give a table with a row for each time",
                         source->path);
    if (totals.learning == totals.series && run->result.incidents->len == 0 && !run->options.scores)
        return error_set(error, FERRULE_INVALID,
                         "%s: all %zu rows went into learning, so none was judged; give a longer "
                         "file, or a smaller --learn (at least %d)",
                         source->path, source->rows, MONITOR_LEAST_LEARN);
    return true;
}

static void summarise(scan *run, bool was_judged)
{
    monitor_totals totals = monitor_get_totals(run->watcher);
    guint found = run->result.incidents->len;
    GPtrArray *remarks = run->result.remarks = scan_table_remarks(run->result.source);
    if (totals.learning > 0)
        g_ptr_array_insert(remarks, 0,
                           g_strdup_printf("%" G_GUINT64_FORMAT
                                           " series had too few readings to be judged.",
                                           totals.learning));
    g_ptr_array_insert(remarks, 0,
                       g_strdup_printf("%u %s in %zu rows of %" G_GUINT64_FORMAT " series.", found,
                                       found == 1 ? "incident" : "incidents",
                                       run->result.source->rows, totals.series));
    for (guint index = was_judged ? 0 : 1; index < remarks->len; index++) {
        g_autofree char *remark = command_printable(remarks->pdata[index]);
        fprintf(stderr, "%s\n", remark);
    }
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
        {"ignore", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->table.ignored_columns,
         "Leave a column out; may be repeated", "COLUMN"},
        {"by", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->table.tag_columns,
         "The column that says which sensor a row is of (default: one such as Tag)", "COLUMN"},
        {"dates", 0, 0, G_OPTION_ARG_STRING, &options->table.date_order,
         "How to read 01/02/24 where the file does not show it: dmy, mdy or ymd", "ORDER"},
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
    bool was_judged = check_judged(&run, &error);
    summarise(&run, was_judged);
    if (!was_judged ||
        (options->report && !scan_write_report(&run.result, options->report, &error)))
        return command_fail(&error);
    return run.result.incidents->len > 0 ? EXIT_FINDINGS : EXIT_FINE;
}
