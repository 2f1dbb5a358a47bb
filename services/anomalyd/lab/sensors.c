#include "services/anomalyd/lab/sensors.h"

#include <math.h>

/* Models work in single precision, and faults must still fit on top. */
#define LARGEST_READING 1e30

bool sensor_find(const table *input, const char *path, const char *name, size_t *column,
                 ferrule_error *error)
{
    g_autoptr(GString) choices = g_string_new(NULL);
    size_t choice_count = 0, only = 0;
    for (size_t index = 0; index < table_width(input); index++) {
        if (!table_is_numeric(input, index))
            continue;
        g_string_append_printf(choices, "%s%s", choice_count++ ? ", " : "",
                               table_name(input, index));
        only = index;
    }
    if (choice_count == 0)
        return error_set(error, FERRULE_INVALID,
                         "%s has no column of numbers; give a table of sensor readings", path);
    if (!name && choice_count > 1)
        return error_set(error, FERRULE_INVALID,
                         "%s has several columns of readings; choose with --column from: %s", path,
                         choices->str);
    int found = name ? table_find(input, name) : (int)only;
    if (found < 0 || !table_is_numeric(input, (size_t)found))
        return error_set(error, FERRULE_INVALID,
                         "%s has no column of readings named \"%s\"; choose from: %s", path, name,
                         choices->str);
    *column = (size_t)found;
    return true;
}

bool sensor_take(const table *input, const char *path, size_t column, GArray *readings,
                 ferrule_error *error)
{
    double value;
    int64_t time_ms; /* unused, but a row with no time, such as a footer, holds no reading */
    if ((table_has_time(input) && !table_date_is_ambiguous(input) &&
         !table_time(input, &time_ms, error)) ||
        !table_reading(input, column, &value, error))
        return false;
    if (fabs(value) > LARGEST_READING)
        return error_set(error, FERRULE_INVALID,
                         "%s, line %zu: %g is beyond the limit of %g; empty the cell if it marks "
                         "a missing reading",
                         path, table_line(input), value, LARGEST_READING);
    if (readings->len >= SENSOR_MAX_READINGS)
        return error_set(error, FERRULE_INVALID,
                         "%s goes past the limit of %d readings a sensor; give a shorter recording",
                         path, SENSOR_MAX_READINGS);
    g_array_append_val(readings, value);
    return true;
}

/* The rows of several sensors would pass for one signal that leaps about. */
static bool check_one_tag(const table *input, const char *path, size_t column, char **first,
                          ferrule_error *error)
{
    if (!*first)
        *first = g_strdup(table_text(input, column));
    return strcmp(*first, table_text(input, column)) == 0 ||
           error_set(error, FERRULE_INVALID,
                     "%s, line %zu: column %s names a second sensor; export one tag to a file",
                     path, table_line(input), table_name(input, column));
}

static bool take_rows(table *input, const char *path, const sensor_request *requests,
                      const size_t *columns, size_t count, ferrule_error *error)
{
    size_t tags = 0;
    while (tags < table_width(input) && !table_holds_tags(input, tags))
        tags++;
    g_autofree char *tag = NULL;
    table_step step;
    while ((step = table_next(input, error)) == TABLE_ROW) {
        if (tags < table_width(input) && !check_one_tag(input, path, tags, &tag, error))
            return false;
        for (size_t index = 0; index < count; index++)
            if (columns[index] != SIZE_MAX &&
                !sensor_take(input, path, columns[index], requests[index].readings, error))
                return false;
    }
    return step == TABLE_END;
}

bool sensors_read(const char *path, const sensor_request *requests, size_t count,
                  ferrule_error *error)
{
    const double separator = NAN;
    g_autoptr(table) input = table_open(path, error);
    if (!input)
        return false;
    g_autofree size_t *columns = g_new(size_t, count);
    for (size_t index = 0; index < count; index++) {
        const sensor_request *request = &requests[index];
        columns[index] = SIZE_MAX;
        if (!sensor_find(input, path, request->name, &columns[index], error) && !request->optional)
            return false;
        if (request->found && columns[index] != SIZE_MAX)
            *request->found = g_strdup(table_name(input, columns[index]));
        if (request->readings->len > 0)
            g_array_append_val(request->readings, separator);
    }
    return take_rows(input, path, requests, columns, count, error);
}

GArray *sensor_readings_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(double));
}

stretch sensor_stretch(const GArray *readings)
{
    return (stretch){(const double *)readings->data, readings->len};
}

bool sensor_check_testable(stretch readings, const char *what, ferrule_error *error)
{
    return stretch_windows(readings) > 0 ||
           error_set(error, FERRULE_INVALID,
                     "%s: a test needs %d readings in a row with none missing; give a longer "
                     "recording",
                     what, LAB_SPAN);
}
