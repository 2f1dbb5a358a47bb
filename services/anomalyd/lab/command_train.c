#include "common/io/report/progress.h"
#include "common/runtime/command.h"
#include "common/sdk/member/file.h"
#include "services/anomalyd/lab/commands.h"
#include "services/anomalyd/lab/options.h"
#include "services/anomalyd/lab/sensors.h"

typedef struct {
    char *column, *sensor, *out;
    command_line line;
    training_plan plan;
} training;

static void training_clear(training *job)
{
    command_line_clear(&job->line);
    g_free(job->sensor);
    g_free(job->out);
    g_free(job->column);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(training, training_clear)

static bool parse(training *job, int argc, char **argv, ferrule_error *error)
{
    g_autofree char *family = NULL, *inputs = NULL, *faults = NULL;
    gboolean by_kind = FALSE;
    int pairs = 0, trials = 20;
    double seconds = DEFAULT_SECONDS;
    gint64 seed = DEFAULT_SEED;
    const GOptionEntry options[] = {
        OPTION_COLUMN(&job->column),
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &job->out, "Where to write the model", "MODEL"},
        {"sensor", 0, 0, G_OPTION_ARG_STRING, &job->sensor,
         "The field, or last level of the topic, that anomalyd uses it on; '' for all (default: "
         "the column's name)",
         "NAME"},
        {"family", 0, 0, G_OPTION_ARG_STRING, &family, "xgboost (default), cnn, lstm, tcn or auto",
         "NAME"},
        {"inputs", 0, 0, G_OPTION_ARG_STRING, &inputs,
         "context (default): also the 60 readings before a window; or window", "SET"},
        {"by-kind", 0, 0, G_OPTION_ARG_NONE, &by_kind, "Learn to name the kind of fault too", NULL},
        {"faults", 0, 0, G_OPTION_ARG_STRING, &faults, FAULTS_HELP " (default: strong)", "CELLS"},
        OPTION_PAIRS(&pairs),
        {"trials", 0, 0, G_OPTION_ARG_INT, &trials, "Classifiers that auto tries (default: 20)",
         "N"},
        OPTION_SECONDS(&seconds),
        OPTION_SEED(&seed),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule anomaly train", "FILE",
        "Train a fault classifier on one sensor's fault-free readings, by putting faults in.",
        "ferrule anomaly train room.csv --column CO2 --by-kind --out co2.model", options};
    if (!command_parse(&syntax, argc, argv, &job->line, error))
        return false;
    if (!job->out)
        return error_set(error, FERRULE_INVALID, "the model has nowhere to go; give --out MODEL");
    training_plan *plan = &job->plan;
    *plan = (training_plan){.inputs = INPUTS_CONTEXT, .by_kind = by_kind, .seed = (uint64_t)seed};
    return (!family ||
            option_choice("--family", family, model_family_names, &plan->family, error)) &&
           (!inputs || option_choice("--inputs", inputs, input_set_names, &plan->inputs, error)) &&
           option_faults(faults ? faults : "strong", &plan->cells, error) &&
           option_effort(pairs, trials, seconds, plan, error) &&
           option_output(job->out, job->line.operands[0], error);
}

static bool show_progress(void *bar, double share_done)
{
    progress_show(bar, share_done, "training");
    return true;
}

static lab_model *train_from_file(training *job, ferrule_error *error)
{
    const char *path = job->line.operands[0];
    g_autoptr(GArray) readings = sensor_readings_new();
    g_autofree char *column = NULL;
    if (!sensors_read(path, &(sensor_request){job->column, false, readings, &column}, 1, error))
        return NULL;
    g_autoptr(progress) bar = progress_new(stderr);
    job->plan.watcher = (training_watcher){show_progress, bar};
    lab_model *model = train_model(&job->plan, sensor_stretch(readings), error);
    if (!model)
        error_format(error, error->status, "%s: %s", path, error->message);
    else
        g_strlcpy(model->sensor, job->sensor ? job->sensor : column, sizeof model->sensor);
    return model;
}

static bool write_model(const char *path, const GByteArray *file, ferrule_error *error)
{
    if (file->len > LAB_MODEL_MAX_BYTES)
        return error_set(error, FERRULE_INVALID,
                         "the model came out above the limit of %d MiB; lower --pairs or --trials",
                         LAB_MODEL_MAX_BYTES >> 20);
    return file_write(path, bytes_of_array(file), error);
}

static void describe(const training *job, const lab_model *model, size_t size)
{
    g_autofree char *out = command_printable(job->out);
    const char *inputs = input_set_names[model->code.inputs];
    if (job->line.json)
        command_print_json(json_pack(
            "{ss ss ss sb sI sI sI}", "model", out, "family", lab_model_family(model), "inputs",
            inputs, "by_kind", job->plan.by_kind, "cells", (json_int_t)model->cells.count,
            "members", (json_int_t)model->member_count, "bytes", (json_int_t)size));
    else
        printf("Wrote %s: %s, %s inputs, %s, %zu bytes.\n"
               "Score it on other readings with: ferrule anomaly eval FILE --model %s\n",
               out, lab_model_family(model), inputs, job->plan.by_kind ? "by kind" : "binary", size,
               out);
}

int lab_train_command(int argc, char **argv)
{
    ferrule_error error;
    g_auto(training) job = {0};
    g_autoptr(lab_model) model =
        parse(&job, argc, argv, &error) ? train_from_file(&job, &error) : NULL;
    if (!model)
        return command_fail(&error);
    g_autoptr(GByteArray) file = model_save(model);
    if (!write_model(job.out, file, &error))
        return command_fail(&error);
    describe(&job, model, file->len);
    return EXIT_FINE;
}
