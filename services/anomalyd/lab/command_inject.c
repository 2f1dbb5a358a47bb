/* A fault's size depends on the whole column, so the copy is built in memory with the faulty cells
 * left out, and they are filled in once the table has been read. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/io/report/grid.h"
#include "common/runtime/command.h"
#include "common/sdk/member/file.h"
#include "services/anomalyd/lab/commands.h"
#include "services/anomalyd/lab/options.h"
#include "services/anomalyd/lab/sensors.h"

enum { MOST_BYTES = 512 << 20 };

typedef struct {
    char *column_name, *kind_name, *out;
    int row, length;
    double intensity;
    gint64 seed;
    gboolean labels;
    command_line line;

    fault_kind kind;
    random_source random;
    table *input;
    size_t column;
    GArray *readings;
    GString *copy;
    GArray *holes; /* the offset in `copy` of each faulty reading that is not missing */
} injection;

static void injection_clear(injection *job)
{
    g_array_unref(job->holes);
    g_string_free(job->copy, TRUE);
    g_array_unref(job->readings);
    table_close(job->input);
    command_line_clear(&job->line);
    g_free(job->out);
    g_free(job->kind_name);
    g_free(job->column_name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(injection, injection_clear)

static bool parse(injection *job, int argc, char **argv, ferrule_error *error)
{
    const GOptionEntry options[] = {
        OPTION_COLUMN(&job->column_name),
        {"kind", 0, 0, G_OPTION_ARG_STRING, &job->kind_name,
         "stuck, offset, drift, noise, outlier or spike", "KIND"},
        {"row", 0, 0, G_OPTION_ARG_INT, &job->row,
         "Where the fault starts; row 1 is the first below the header", "N"},
        {"length", 0, 0, G_OPTION_ARG_INT, &job->length,
         "Rows that it lasts (default: 20; an outlier 1; a spike 2 to 4)", "N"},
        {"intensity", 0, 0, G_OPTION_ARG_DOUBLE, &job->intensity,
         "Its size, in standard deviations (default: the kind's strong one)", "K"},
        {"labels", 0, 0, G_OPTION_ARG_NONE, &job->labels,
         "Add a column `fault`: 1 in the faulty rows, else 0", NULL},
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &job->out, "Write here, not to stdout", "FILE"},
        OPTION_SEED(&job->seed),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule anomaly inject", "FILE", "Copy a table of readings as CSV, with one sensor fault.",
        "ferrule anomaly inject room.csv --column CO2 --kind drift --row 3000 --out faulty.csv",
        options};
    if (!command_parse(&syntax, argc, argv, &job->line, error) ||
        !option_kind("--kind", job->kind_name, &job->kind, error))
        return false;
    if (job->row < 1)
        return error_set(error, FERRULE_INVALID,
                         "the fault has no place; give --row, counting from 1");
    if (job->line.json && !job->out)
        return error_set(error, FERRULE_INVALID,
                         "--json and the copy cannot share stdout; add --out FILE");
    job->random = (random_source){(uint64_t)job->seed};
    if (job->length == 0)
        job->length = (int)fault_length(job->kind, LAB_WINDOW, &job->random);
    if (isnan(job->intensity))
        job->intensity = fault_grid_of(job->kind)->strong;
    return option_range("--length", job->length, 1, SENSOR_MAX_READINGS, error) &&
           option_range("--intensity", job->intensity, 0, CELL_MAX_INTENSITY, error) &&
           option_output(job->out, job->line.operands[0], error);
}

/* A number keeps its spelling, unless that has a decimal comma, grouped thousands or a unit. */
static void append_cell(injection *job, size_t column)
{
    const char *text = table_text(job->input, column);
    double value;
    char *end;
    if (table_is_numeric(job->input, column) && cell_has_digit(text) &&
        table_reading(job->input, column, &value, NULL) && !isnan(value) &&
        (value != g_ascii_strtod(text, &end) || *end))
        g_string_append_printf(job->copy, "%.15g", value);
    else
        grid_append_csv_cell(job->copy, text);
}

static void append_row(injection *job)
{
    size_t row = job->readings->len;
    bool faulty = row >= (size_t)job->row && row - (size_t)job->row < (size_t)job->length &&
                  !isnan(g_array_index(job->readings, double, row - 1));
    for (size_t column = 0; column < table_width(job->input); column++) {
        if (column > 0)
            g_string_append_c(job->copy, ',');
        if (faulty && column == job->column)
            g_array_append_val(job->holes, job->copy->len);
        else
            append_cell(job, column);
    }
    if (job->labels)
        g_string_append(job->copy, faulty ? ",1" : ",0");
    g_string_append_c(job->copy, '\n');
}

static bool copy_table(injection *job, ferrule_error *error)
{
    const char *path = job->line.operands[0];
    job->input = table_open(path, error);
    if (!job->input || !sensor_find(job->input, path, job->column_name, &job->column, error))
        return false;
    if (job->labels && table_find(job->input, "fault") >= 0)
        return error_set(error, FERRULE_INVALID,
                         "%s has a column `fault` already; rename it, or leave out --labels", path);
    for (size_t column = 0; column < table_width(job->input); column++) {
        g_string_append(job->copy, column > 0 ? "," : "");
        /* Row numbers keep their empty name, or they would turn into readings. */
        bool row_numbers = !table_is_numeric(job->input, column) &&
                           strcmp(table_name(job->input, column), "column1") == 0;
        grid_append_csv_cell(job->copy, row_numbers ? "" : table_name(job->input, column));
    }
    g_string_append(job->copy, job->labels ? ",fault\n" : "\n");

    table_step step;
    while ((step = table_next(job->input, error)) == TABLE_ROW) {
        if (!sensor_take(job->input, path, job->column, job->readings, error))
            return false;
        append_row(job);
        if (job->copy->len > MOST_BYTES)
            return error_set(error, FERRULE_INVALID,
                             "%s goes past the limit of %d MiB; give a shorter recording", path,
                             MOST_BYTES >> 20);
    }
    return step == TABLE_END;
}

/* Returns how many readings it changed. */
static size_t fill_holes(injection *job, const signal_scale *scale)
{
    const double *clean = &g_array_index(job->readings, double, job->row - 1);
    g_autofree double *faulty = g_memdup2(clean, (size_t)job->length * sizeof *clean);
    fault_apply(job->kind, job->intensity, scale, &job->random, faulty, (size_t)job->length);

    GString *filled = g_string_sized_new(job->copy->len);
    size_t copied = 0, changed = 0;
    for (size_t index = 0, hole = 0; index < (size_t)job->length; index++) {
        if (isnan(clean[index]))
            continue;
        size_t offset = g_array_index(job->holes, gsize, hole++);
        g_string_append_len(filled, job->copy->str + copied, (gssize)(offset - copied));
        g_string_append_printf(filled, "%.12g", faulty[index]);
        changed += faulty[index] != clean[index];
        copied = offset;
    }
    g_string_append(filled, job->copy->str + copied);
    g_string_free(job->copy, TRUE);
    job->copy = filled;
    return changed;
}

static bool write_copy(const injection *job, ferrule_error *error)
{
    if (job->out)
        return file_write(job->out, bytes_of_text(job->copy->str), error);
    return (fputs(job->copy->str, stdout) >= 0 && fflush(stdout) == 0) ||
           error_set(error, FERRULE_SYSTEM, "cannot write the copy: %s; check where stdout leads",
                     g_strerror(errno));
}

static void describe(const injection *job, size_t changed)
{
    g_autofree char *column = command_printable(table_name(job->input, job->column));
    const char *kind = fault_kind_name(job->kind);
    if (job->line.json)
        command_print_json(json_pack("{ss ss sf si si sI}", "column", column, "kind", kind,
                                     "intensity", job->intensity, "row", job->row, "length",
                                     job->length, "changed", (json_int_t)changed));
    else
        fprintf(job->out ? stdout : stderr,
                "%s: %s of intensity %g in rows %d to %d; %zu changed\n", column, kind,
                job->intensity, job->row, job->row + job->length - 1, changed);
}

static bool inject(injection *job, ferrule_error *error)
{
    const char *path = job->line.operands[0];
    stretch readings = sensor_stretch(job->readings);
    size_t last = (size_t)job->row + (size_t)job->length - 1;
    if (last > readings.count)
        return error_set(error, FERRULE_INVALID,
                         "%s has %zu rows, and the fault would end at row %zu; lower --row or "
                         "--length",
                         path, readings.count, last);
    signal_scale scale = signal_scale_measure(readings.values, readings.count);
    size_t changed = fill_holes(job, &scale);
    if (changed == 0)
        return error_set(error, FERRULE_INVALID,
                         "%s: this fault changes no reading, because they are flat or missing or "
                         "it is below the sensor's resolution; raise --intensity or move --row",
                         path);
    if (!write_copy(job, error))
        return false;
    describe(job, changed);
    return true;
}

int lab_inject_command(int argc, char **argv)
{
    ferrule_error error;
    g_auto(injection) job = {.intensity = NAN,
                             .seed = DEFAULT_SEED,
                             .readings = sensor_readings_new(),
                             .copy = g_string_new(NULL),
                             .holes = g_array_new(FALSE, FALSE, sizeof(gsize))};
    bool done = parse(&job, argc, argv, &error) && copy_table(&job, &error) && inject(&job, &error);
    return done ? EXIT_FINE : command_fail(&error);
}
