#include "services/anomalyd/detect/scan_output.h"

#include "common/io/report/report.h"
#include "common/runtime/command.h"

enum { MOST_PLOTS = 200 };

static bool has_time(const scan_result *result)
{
    return table_has_time(result->source->input);
}

static bool has_tags(const scan_result *result)
{
    return result->source->tag_columns->len > 0;
}

static const scan_incident *incident_at(const scan_result *result, guint index)
{
    return &g_array_index(result->incidents, scan_incident, index);
}

static char *describe_time(const scan_result *result, int64_t time_ms)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(time_ms / 1000);
    if (!has_time(result) || !time)
        return g_strdup_printf("row %" G_GINT64_FORMAT, time_ms / 1000);
    return g_date_time_format(time, "%F %T");
}

static grid *tabulate(const scan_result *result)
{
    grid *cells = grid_new(has_tags(result) ? "line|opened|closed|tag|field|kind|reason"
                                            : "line|opened|closed|field|kind|reason");
    for (guint index = 0; index < result->incidents->len; index++) {
        const scan_incident *event = incident_at(result, index);
        g_autofree char *opened = describe_time(result, event->last.opened_ms);
        g_autofree char *closed = describe_time(result, event->last.closed_ms);
        grid_add(cells, "%zu", event->line);
        grid_add(cells, "%s", opened);
        grid_add(cells, "%s", event->last.open ? "still open" : closed);
        if (has_tags(result))
            grid_add(cells, "%s", event->last.topic);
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
    return json_pack("{sI ss* ss ss ss sf sb so so}", "line", (json_int_t)event->line, "tag",
                     has_tags(result) ? last->topic : NULL, "field", last->field, "kind",
                     fault_kind_name(last->kind), "reason", last->reason, "score", last->score,
                     "open", last->open, "opened_ms",
                     time_to_json(has_time(result), last->opened_ms), "closed_ms",
                     time_to_json(has_time(result) && !last->open, last->closed_ms));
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

static void plot_series(report *page, const scan_result *result, const scan_device *device,
                        size_t position)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(plot_span));
    double unit_ms = has_time(result) ? 1 : 1000;
    for (guint index = 0; index < result->incidents->len; index++) {
        const scan_incident *event = incident_at(result, index);
        plot_span span = {(double)event->last.opened_ms / unit_ms,
                          event->last.open ? G_MAXDOUBLE : (double)event->last.closed_ms / unit_ms,
                          event->last.reason};
        if (event->device == device && event->series == position)
            g_array_append_val(spans, span);
    }
    const GArray *values = g_array_index(device->series, scan_series, position).values;
    plot_line line = {.x = &g_array_index(device->times, double, device->times->len - values->len),
                      .y = (const double *)values->data,
                      .count = values->len};
    g_autofree char *title = g_strconcat(device->tag, has_tags(result) ? ": " : "",
                                         result->source->names[position], NULL);
    report_line_plot(page, &(line_plot){.title = title,
                                        .x_label = has_time(result) ? NULL : "row",
                                        .x_axis = has_time(result) ? AXIS_TIME : AXIS_LINEAR,
                                        .lines = &line,
                                        .line_count = 1,
                                        .spans = (const plot_span *)spans->data,
                                        .span_count = spans->len});
}

static void plot_once(report *page, const scan_result *result, GHashTable *plotted,
                      const scan_device *device, size_t position)
{
    scan_series *own = &g_array_index(device->series, scan_series, position);
    if (own->readings > 0 && g_hash_table_size(plotted) < MOST_PLOTS &&
        g_hash_table_add(plotted, own))
        plot_series(page, result, device, position);
}

/* Those with incidents come first. */
static void plot_all(report *page, const scan_result *result)
{
    g_autoptr(GHashTable) plotted = g_hash_table_new(NULL, NULL);
    report_heading(page, "Series");
    report_paragraph(
        page, "Incidents are shaded.%s",
        has_time(result) ? " Times are UTC, or as written where the file gives no offset." : "");
    if (result->source->series > MOST_PLOTS)
        report_paragraph(page, "The first %d series are plotted.", MOST_PLOTS);
    for (guint index = 0; index < result->incidents->len; index++)
        plot_once(page, result, plotted, incident_at(result, index)->device,
                  incident_at(result, index)->series);
    for (guint index = 0; index < result->source->devices->len; index++) {
        const scan_device *device = result->source->devices->pdata[index];
        for (guint position = 0; position < device->series->len; position++)
            plot_once(page, result, plotted, device, position);
    }
}

bool scan_write_report(const scan_result *result, const char *path, ferrule_error *error)
{
    g_autofree char *name = g_path_get_basename(result->source->path);
    g_autofree char *title =
        g_strconcat("Sensor faults in ", strcmp(name, "-") == 0 ? "standard input" : name, NULL);
    g_autoptr(report) page = report_new(title);
    for (guint index = 0; index < result->remarks->len; index++)
        report_paragraph(page, "%s", (const char *)result->remarks->pdata[index]);
    plot_all(page, result);
    if (result->incidents->len > 0) {
        g_autoptr(grid) cells = tabulate(result);
        report_heading(page, "Incidents");
        report_table(page, cells);
    }
    return report_save(page, path, error);
}
