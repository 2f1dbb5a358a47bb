#include "common/io/report/report.h"
#include "common/runtime/command.h"
#include "services/anomalyd/detect/scan.h"

static const scan_incident *incident_at(const scan_result *result, guint index)
{
    return &g_array_index(result->incidents, scan_incident, index);
}

static char *describe_time(const scan_result *result, int64_t time_ms)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(time_ms / 1000);
    if (!result->has_time || !time)
        return g_strdup_printf("row %" G_GINT64_FORMAT, time_ms / 1000);
    return g_date_time_format(time, "%F %T");
}

static grid *tabulate(const scan_result *result)
{
    grid *cells = grid_new("line|opened|closed|field|kind|reason");
    for (guint index = 0; index < result->incidents->len; index++) {
        const scan_incident *event = incident_at(result, index);
        g_autofree char *opened = describe_time(result, event->last.opened_ms);
        g_autofree char *closed = describe_time(result, event->last.closed_ms);
        grid_add(cells, "%zu", event->line);
        grid_add(cells, "%s", opened);
        grid_add(cells, "%s", event->last.open ? "still open" : closed);
        grid_add(cells, "%s", event->last.field);
        grid_add(cells, "%s", fault_kind_name(event->last.kind));
        grid_add(cells, "%s", event->last.reason);
    }
    return cells;
}

static json_t *time_to_json(bool known, int64_t time_ms)
{
    return known ? json_integer(time_ms) : json_null();
}

static json_t *incident_to_json(const scan_result *result, const scan_incident *event)
{
    const monitor_incident *last = &event->last;
    return json_pack("{sI ss ss ss sf sb so so}", "line", (json_int_t)event->line, "field",
                     last->field, "kind", fault_kind_name(last->kind), "reason", last->reason,
                     "score", last->score, "open", last->open, "opened_ms",
                     time_to_json(result->has_time, last->opened_ms), "closed_ms",
                     time_to_json(result->has_time && !last->open, last->closed_ms));
}

void scan_print_incidents(const scan_result *result, bool json)
{
    for (guint index = 0; json && index < result->incidents->len; index++)
        command_print_json(incident_to_json(result, incident_at(result, index)));
    if (!json && result->incidents->len > 0) {
        g_autoptr(grid) cells = tabulate(result);
        grid_print(cells, stdout);
    }
}

static void plot_series(report *page, const scan_result *result, size_t column)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(plot_span));
    double unit_ms = result->has_time ? 1 : 1000;
    for (guint index = 0; index < result->incidents->len; index++) {
        const monitor_incident *last = &incident_at(result, index)->last;
        plot_span span = {(double)last->opened_ms / unit_ms,
                          last->open ? G_MAXDOUBLE : (double)last->closed_ms / unit_ms,
                          last->reason};
        if (strcmp(last->field, result->names[column]) == 0)
            g_array_append_val(spans, span);
    }
    plot_line line = {.x = (const double *)result->times->data,
                      .y = (const double *)result->values[column]->data,
                      .count = result->rows};
    report_line_plot(page, &(line_plot){.title = result->names[column],
                                        .x_label = result->has_time ? NULL : "row",
                                        .x_axis = result->has_time ? AXIS_TIME : AXIS_LINEAR,
                                        .lines = &line,
                                        .line_count = 1,
                                        .spans = (const plot_span *)spans->data,
                                        .span_count = spans->len});
}

bool scan_write_report(const scan_result *result, const char *path, ferrule_error *error)
{
    g_autofree char *name = g_path_get_basename(result->path);
    g_autofree char *title = g_strconcat("Sensor faults in ", name, NULL);
    g_autoptr(report) page = report_new(title);
    report_paragraph(page, "Rows: %zu. Series: %zu. Incidents: %u, shaded in the plots.",
                     result->rows, result->columns, result->incidents->len);
    report_heading(page, "Series");
    for (size_t column = 0; column < result->columns; column++)
        plot_series(page, result, column);
    if (result->incidents->len > 0) {
        g_autoptr(grid) cells = tabulate(result);
        report_heading(page, "Incidents");
        report_table(page, cells);
    }
    return report_save(page, path, error);
}
