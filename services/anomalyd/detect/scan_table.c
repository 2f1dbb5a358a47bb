#include "services/anomalyd/detect/scan_table.h"

#include <math.h>

#include "services/anomalyd/detect/payload.h"
#include "services/anomalyd/lab/options.h"

enum { REPORT_MAX_READINGS = 20 * 1000 * 1000, MOST_NAMES_LISTED = 8, FEW_ROWS = 20 };

static size_t position_at(const GArray *positions, guint index)
{
    return g_array_index(positions, size_t, index);
}

static void series_clear(void *element)
{
    g_array_unref(((scan_series *)element)->values);
}

static void device_discard(void *data)
{
    scan_device *device = data;
    g_array_unref(device->times);
    g_array_unref(device->series);
    g_free(device->tag);
    g_free(device);
}

void scan_table_close(scan_table *source)
{
    if (!source)
        return;
    g_string_free(source->tag, TRUE);
    g_hash_table_unref(source->by_tag);
    g_ptr_array_unref(source->devices);
    g_array_unref(source->other_columns);
    g_array_unref(source->tag_columns);
    table_close(source->input);
    g_free(source);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scan_table, scan_table_close)

static bool mark_columns(const scan_table *source, const char *option, char **names, bool *marks,
                         ferrule_error *error)
{
    for (; names && *names; names++) {
        int position = table_find(source->input, *names);
        if (position < 0)
            return error_set(error, FERRULE_INVALID, "%s has no column \"%s\"; check %s",
                             source->path, *names, option);
        marks[position] = true;
    }
    return true;
}

static bool choose_columns(scan_table *source, const scan_table_options *options,
                           ferrule_error *error)
{
    size_t width = table_width(source->input);
    g_autofree bool *ignored = g_new0(bool, width), *tags = g_new0(bool, width);
    if (!mark_columns(source, "--ignore", options->ignored_columns, ignored, error) ||
        !mark_columns(source, "--by", options->tag_columns, tags, error))
        return false;
    for (size_t column = 0; column < width; column++) {
        if (ignored[column] || table_is_time(source->input, column))
            continue;
        bool is_tag = options->tag_columns ? tags[column] : table_holds_tags(source->input, column);
        g_array_append_val(is_tag ? source->tag_columns : source->other_columns, column);
    }
    return true;
}

static bool choose_date_order(table *input, const char *given, ferrule_error *error)
{
    static const char *const names[] = {
        [DATE_MONTH_FIRST] = "mdy", [DATE_DAY_FIRST] = "dmy", [DATE_YEAR_FIRST] = "ymd", NULL};
    unsigned order;
    if (!option_choice("--dates", given, names, &order, error))
        return false;
    table_set_date_order(input, order);
    return true;
}

scan_table *scan_table_open(const char *path, const scan_table_options *options,
                            ferrule_error *error)
{
    g_autoptr(scan_table) source = g_new0(scan_table, 1);
    source->path = path;
    source->for_report = options->for_report;
    source->tag_columns = g_array_new(FALSE, FALSE, sizeof(size_t));
    source->other_columns = g_array_new(FALSE, FALSE, sizeof(size_t));
    source->devices = g_ptr_array_new_with_free_func(device_discard);
    source->by_tag = g_hash_table_new(g_str_hash, g_str_equal);
    source->tag = g_string_new(NULL);
    source->input = table_open(path, error);
    if (!source->input || !choose_columns(source, options, error) ||
        (options->date_order && !choose_date_order(source->input, options->date_order, error)))
        return NULL;
    return g_steal_pointer(&source);
}

static bool admit_columns(scan_table *source, ferrule_error *error)
{
    for (guint index = 0; index < source->other_columns->len;) {
        size_t column = position_at(source->other_columns, index);
        if (!table_is_numeric(source->input, column)) {
            index++;
            continue;
        }
        if (strlen(table_name(source->input, column)) > PAYLOAD_MAX_NAME)
            return error_set(error, FERRULE_INVALID,
                             "%s: the name of column %zu is over %d bytes; shorten it",
                             source->path, column + 1, PAYLOAD_MAX_NAME);
        if (source->count == MONITOR_MAX_FIELDS)
            return error_set(error, FERRULE_INVALID, "%s has over %d columns of numbers; split it",
                             source->path, MONITOR_MAX_FIELDS);
        source->positions[source->count] = column;
        source->names[source->count++] = table_name(source->input, column);
        g_array_remove_index(source->other_columns, index);
    }
    return true;
}

static scan_device *add_device(scan_table *source)
{
    scan_device *device = g_new(scan_device, 1);
    *device = (scan_device){.tag = g_strdup(source->tag->str),
                            .series = g_array_new(FALSE, FALSE, sizeof(scan_series)),
                            .times = g_array_new(FALSE, FALSE, sizeof(double))};
    g_array_set_clear_func(device->series, series_clear);
    g_ptr_array_add(source->devices, device);
    g_hash_table_insert(source->by_tag, device->tag, device);
    return device;
}

static bool find_device(scan_table *source, ferrule_error *error)
{
    g_string_truncate(source->tag, 0);
    for (guint index = 0; index < source->tag_columns->len; index++) {
        g_string_append(source->tag, index > 0 ? "/" : "");
        g_string_append(source->tag,
                        table_text(source->input, position_at(source->tag_columns, index)));
    }
    if (source->tag->len > MONITOR_MAX_TOPIC)
        return error_set(error, FERRULE_INVALID,
                         "%s, line %zu: the tag is over %d bytes; shorten it", source->path,
                         table_line(source->input), MONITOR_MAX_TOPIC);
    source->device = g_hash_table_lookup(source->by_tag, source->tag->str);
    if (!source->device)
        source->device = add_device(source);
    for (GArray *own = source->device->series; own->len < source->count; source->series++) {
        scan_series fresh = {.values = g_array_new(FALSE, FALSE, sizeof(double))};
        g_array_append_val(own, fresh);
    }
    return MAX(source->series, source->devices->len) <= SCAN_MAX_SERIES ||
           error_set(error, FERRULE_INVALID,
                     "%s, line %zu: there are over %d series; split the file by tag", source->path,
                     table_line(source->input), SCAN_MAX_SERIES);
}

static bool read_time(scan_table *source, ferrule_error *error)
{
    scan_device *device = source->device;
    int64_t time_ms = (int64_t)source->rows * 1000;
    ferrule_error cause;
    if (table_has_time(source->input) && !table_time(source->input, &time_ms, &cause))
        return error_set(
            error, cause.status, "%s%s", cause.message,
            table_date_is_ambiguous(source->input) ? ", or give --dates dmy, mdy or ymd" : "");
    if (device->rows++ > 0) {
        source->forward_rows += time_ms > device->time_ms;
        source->repeated_times += time_ms == device->time_ms;
        if (time_ms < device->time_ms && source->backward_rows++ == 0)
            source->first_backward_line = table_line(source->input);
    }
    device->time_ms = time_ms;
    return source->backward_rows <= MAX(source->forward_rows, FEW_ROWS) ||
           error_set(error, FERRULE_INVALID,
                     "%s, line %zu: most rows so far go back in time; sort the file oldest first",
                     source->path, table_line(source->input));
}

static bool read_values(scan_table *source, ferrule_error *error)
{
    for (size_t index = 0; index < source->count; index++) {
        scan_series *own = &g_array_index(source->device->series, scan_series, index);
        if (!table_reading(source->input, source->positions[index], &source->values[index], error))
            return false;
        if (!isnan(source->values[index]))
            own->lines[own->readings++ % SCAN_LINES_KEPT] = table_line(source->input);
    }
    return true;
}

static bool keep_for_report(scan_table *source, ferrule_error *error)
{
    scan_device *device = source->device;
    source->kept_readings += MAX(source->count, 1);
    if (source->kept_readings > REPORT_MAX_READINGS)
        return error_set(error, FERRULE_INVALID,
                         "%s has over 20 million readings, too many to plot; split it, or leave "
                         "out --report",
                         source->path);
    double time = (double)device->time_ms / (table_has_time(source->input) ? 1 : 1000);
    g_array_append_val(device->times, time);
    for (size_t index = 0; index < source->count; index++)
        g_array_append_val(g_array_index(device->series, scan_series, index).values,
                           source->values[index]);
    return true;
}

table_step scan_table_next(scan_table *source, ferrule_error *error)
{
    table_step step = table_next(source->input, error);
    if (step != TABLE_ROW)
        return step;
    source->rows++;
    bool read = admit_columns(source, error) && find_device(source, error) &&
                read_time(source, error) && read_values(source, error) &&
                (!source->for_report || keep_for_report(source, error));
    return read ? TABLE_ROW : TABLE_FAILED;
}

static char *list_names(const scan_table *source, const char *start, const GArray *positions)
{
    GString *list = g_string_new(start);
    for (guint index = 0; index < MIN(positions->len, MOST_NAMES_LISTED); index++)
        g_string_append_printf(list, "%s %.60s", index > 0 ? "," : "",
                               table_name(source->input, position_at(positions, index)));
    if (positions->len > MOST_NAMES_LISTED)
        g_string_append_printf(list, " and %u more", positions->len - MOST_NAMES_LISTED);
    return g_string_free(g_string_append_c(list, '.'), FALSE);
}

GPtrArray *scan_table_remarks(const scan_table *source)
{
    GPtrArray *remarks = g_ptr_array_new_with_free_func(g_free);
    if (source->tag_columns->len > 0)
        g_ptr_array_add(remarks,
                        list_names(source, "Rows were sorted into series by", source->tag_columns));
    if (source->other_columns->len > 0)
        g_ptr_array_add(remarks, list_names(source, "Left out, as they hold no readings:",
                                            source->other_columns));
    if (!table_has_time(source->input))
        g_ptr_array_add(remarks, g_strdup("No column of times was found, so rows count as a second "
                                          "apart."));
    if (source->backward_rows > 0)
        g_ptr_array_add(remarks,
                        g_strdup_printf("%zu rows go back in time, first at line %zu; they were "
                                        "judged in the file's order, so sort it oldest first.",
                                        source->backward_rows, source->first_backward_line));
    if (source->backward_rows > 0 || 3 * source->repeated_times > source->rows)
        g_ptr_array_add(remarks, g_strdup("Times recur. If the rows are of several sensors, name "
                                          "the column of their tags with --by."));
    return remarks;
}
