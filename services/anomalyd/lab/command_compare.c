#include "common/runtime/command.h"
#include "services/anomalyd/lab/commands.h"
#include "services/anomalyd/lab/options.h"
#include "services/anomalyd/lab/sensors.h"
#include "services/anomalyd/lab/study_output.h"

enum { HELD_OUT_PERCENT = 30 };

typedef struct {
    char **columns, **tests, **crosses, *report_path;
    command_line line;
    study work;
} comparison;

static void comparison_clear(comparison *job)
{
    study_clear(&job->work);
    command_line_clear(&job->line);
    g_free(job->report_path);
    g_strfreev(job->crosses);
    g_strfreev(job->tests);
    g_strfreev(job->columns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(comparison, comparison_clear)

/* The six statistics under XGBoost always come first: the baseline that the others must beat. */
static bool choose_entrants(study *work, char **families, const char *inputs_name, bool thorough,
                            ferrule_error *error)
{
    input_set inputs = INPUTS_CONTEXT;
    if (inputs_name && !option_choice("--inputs", inputs_name, input_set_names, &inputs, error))
        return false;
    study_add_entrant(work, FAMILY_XGBOOST, INPUTS_WINDOW, true);
    for (const char *const *name = families ? (const char *const *)families : model_family_names;
         *name; name++) {
        model_family family;
        if (!option_choice("--family", *name, model_family_names, &family, error))
            return false;
        study_add_entrant(work, family, inputs, thorough || family == FAMILY_XGBOOST);
    }
    return true;
}

static bool parse(comparison *job, int argc, char **argv, ferrule_error *error)
{
    g_auto(GStrv) families = NULL;
    g_autofree char *inputs = NULL;
    gboolean thorough = FALSE;
    int pairs = 0, trials = 5;
    double seconds = DEFAULT_SECONDS;
    gint64 seed = DEFAULT_SEED;
    const GOptionEntry options[] = {
        {"column", 0, 0, G_OPTION_ARG_STRING_ARRAY, &job->columns,
         "A sensor's column; repeat it for more", "NAME"},
        {"test", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &job->tests,
         "Readings to score on; may be repeated (default: the last 30% of FILE)", "FILE"},
        {"cross", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &job->crosses,
         "Readings from another deployment, to cross-validate on; may be repeated", "FILE"},
        {"family", 0, 0, G_OPTION_ARG_STRING_ARRAY, &families,
         "xgboost, cnn, lstm, tcn or auto; may be repeated (default: all)", "NAME"},
        {"inputs", 0, 0, G_OPTION_ARG_STRING, &inputs, "context (default) or window", "SET"},
        {"thorough", 0, 0, G_OPTION_ARG_NONE, &thorough,
         "Sweep intensities and retrain on --cross files with every family, not xgboost alone",
         NULL},
        OPTION_REPORT(&job->report_path),
        OPTION_PAIRS(&pairs),
        {"trials", 0, 0, G_OPTION_ARG_INT, &trials, "Classifiers that auto tries (default: 5)",
         "N"},
        OPTION_SECONDS(&seconds),
        OPTION_SEED(&seed),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule anomaly compare", "FILE",
        "Train every family of model on fault-free readings, and compare them. It takes under a "
        "minute a sensor.",
        "ferrule anomaly compare room.csv --column CO2 --test next-week.csv --report lab.html",
        options};
    if (!command_parse(&syntax, argc, argv, &job->line, error))
        return false;
    if (job->columns && g_strv_length(job->columns) > STUDY_MAX_SENSORS)
        return error_set(error, FERRULE_INVALID,
                         "a comparison takes at most %d columns; split it into several",
                         STUDY_MAX_SENSORS);
    job->work.effort.seed = (uint64_t)seed;
    return option_effort(pairs, trials, seconds, &job->work.effort, error) &&
           choose_entrants(&job->work, families, inputs, thorough, error);
}

typedef enum { ROLE_TRAINING, ROLE_TEST, ROLE_CROSS } file_role;

/* A --cross file need not have every column, but must have one. */
static bool drop_absent(study *work, const char *path, ferrule_error *error)
{
    bool any = false;
    for (size_t index = 0; index < work->sensor_count; index++) {
        GPtrArray *foreign = work->sensors[index].foreign;
        const GArray *newest = foreign->pdata[foreign->len - 1];
        if (newest->len > 0)
            any = true;
        else
            g_ptr_array_remove_index(foreign, foreign->len - 1);
    }
    return any || error_set(error, FERRULE_INVALID,
                            "%s has readings in none of the chosen columns; give its column the "
                            "same name as in the training file",
                            path);
}

static bool read_file(comparison *job, const char *path, file_role role, ferrule_error *error)
{
    sensor_request requests[STUDY_MAX_SENSORS];
    for (size_t index = 0; index < job->work.sensor_count; index++) {
        const study_sensor *sensor = &job->work.sensors[index];
        GArray *readings = role == ROLE_TRAINING ? sensor->training : sensor->test;
        if (role == ROLE_CROSS) {
            readings = sensor_readings_new();
            g_ptr_array_add(sensor->foreign, readings);
        }
        requests[index] = (sensor_request){job->columns ? sensor->name : NULL,
                                           job->columns && role == ROLE_CROSS, readings, NULL};
    }
    return option_output(job->report_path, path, error) &&
           sensors_read(path, requests, job->work.sensor_count, error) &&
           (role != ROLE_CROSS || drop_absent(&job->work, path, error));
}

static bool read_files(comparison *job, char **paths, file_role role, ferrule_error *error)
{
    for (char **path = paths; path && *path; path++)
        if (!read_file(job, *path, role, error))
            return false;
    return true;
}

static void hold_out(study_sensor *sensor)
{
    stretch all = sensor_stretch(sensor->training);
    guint held = (guint)(all.count * HELD_OUT_PERCENT / 100), kept = (guint)all.count - held;
    if (held > 0)
        g_array_append_vals(sensor->test, all.values + kept, held);
    g_array_set_size(sensor->training, kept);
}

static bool read_sensors(comparison *job, ferrule_error *error)
{
    if (!job->columns)
        study_add_sensor(&job->work, "the sensor");
    for (char **name = job->columns; name && *name; name++)
        study_add_sensor(&job->work, *name);
    if (!read_files(job, job->line.operands, ROLE_TRAINING, error))
        return false;
    for (size_t index = 0; !job->tests && index < job->work.sensor_count; index++)
        hold_out(&job->work.sensors[index]);
    return read_files(job, job->tests, ROLE_TEST, error) &&
           read_files(job, job->crosses, ROLE_CROSS, error);
}

static void name_files(GString *text, const char *lead, char **paths)
{
    for (char **path = paths; path && *path; path++) {
        g_autofree char *name = g_path_get_basename(*path);
        g_string_append_printf(text, "%s%s%s", path == paths ? lead : ", ", name,
                               path[1] ? "" : ". ");
    }
}

static bool publish(const comparison *job, ferrule_error *error)
{
    g_autoptr(report) page = report_new("Sensor fault models compared");
    g_autoptr(GString) sources = g_string_new(NULL);
    name_files(sources, "Trained on ", job->line.operands);
    if (!job->tests)
        g_string_append_printf(sources, "Its last %d%% was held out for the scores. ",
                               HELD_OUT_PERCENT);
    name_files(sources, "Scored on ", job->tests);
    name_files(sources, "Cross-validated on ", job->crosses);
    report_paragraph(page, "%sSeed %" G_GINT64_FORMAT ", Ferrule " FERRULE_VERSION ".",
                     sources->str, (gint64)job->work.effort.seed);

    study_present(&job->work, &(audience){page, !job->line.json});
    for (size_t index = 0; job->line.json && index < job->work.entrant_count; index++)
        command_print_json(study_entrant_json(&job->work, &job->work.entrants[index]));
    return !job->report_path || report_save(page, job->report_path, error);
}

static bool run(study *work, ferrule_error *error)
{
    g_autoptr(progress) bar = progress_new(stderr);
    return study_run(work, bar, error);
}

int lab_compare_command(int argc, char **argv)
{
    ferrule_error error;
    g_auto(comparison) job = {0};
    bool done = parse(&job, argc, argv, &error) && read_sensors(&job, &error) &&
                run(&job.work, &error) && publish(&job, &error);
    return done ? EXIT_FINE : command_fail(&error);
}
