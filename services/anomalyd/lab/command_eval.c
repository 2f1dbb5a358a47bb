#include "common/runtime/command.h"
#include "services/anomalyd/lab/commands.h"
#include "services/anomalyd/lab/evaluate.h"
#include "services/anomalyd/lab/options.h"
#include "services/anomalyd/lab/present.h"
#include "services/anomalyd/lab/sensors.h"

typedef struct {
    char *column, *label_column, *report_path;
    gint64 seed;
    command_line line;
    lab_model *model;
    cell_list cells;
    GArray *readings, *labels;
    audience out;
    json_t *result;
} evaluation;

static void evaluation_clear(evaluation *job)
{
    json_decref(job->result);
    report_free(job->out.page);
    g_array_unref(job->labels);
    g_array_unref(job->readings);
    lab_model_free(job->model);
    command_line_clear(&job->line);
    g_free(job->report_path);
    g_free(job->label_column);
    g_free(job->column);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(evaluation, evaluation_clear)

static bool parse(evaluation *job, int argc, char **argv, ferrule_error *error)
{
    g_autofree char *model_path = NULL, *faults = NULL;
    const GOptionEntry options[] = {
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &model_path, "From ferrule anomaly train", "MODEL"},
        {"column", 0, 0, G_OPTION_ARG_STRING, &job->column,
         "The sensor's column (default: the one that the model was trained on)", "NAME"},
        {"faults", 0, 0, G_OPTION_ARG_STRING, &faults,
         FAULTS_HELP " (default: those that the model learnt)", "CELLS"},
        {"labels", 0, 0, G_OPTION_ARG_STRING, &job->label_column,
         "Put no faults in: this column is not 0 in the rows that are faulty", "NAME"},
        OPTION_REPORT(&job->report_path),
        OPTION_SEED(&job->seed),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule anomaly eval", "FILE", "Score a trained model on readings that it has not seen.",
        "ferrule anomaly eval next-week.csv --model co2.model --report co2.html", options};
    if (!command_parse(&syntax, argc, argv, &job->line, error))
        return false;
    if (!model_path)
        return error_set(error, FERRULE_INVALID, "there is no model to score; give --model MODEL");
    if (faults && job->label_column)
        return error_set(error, FERRULE_INVALID,
                         "--faults puts faults in, and --labels says that they are in; give one");
    job->model = lab_model_read(model_path, error);
    if (!job->model)
        return false;
    job->cells = job->model->cells;
    if (!job->column && *lab_model_sensor(job->model))
        job->column = g_strdup(lab_model_sensor(job->model));
    return (!faults || option_faults(faults, &job->cells, error)) &&
           option_output(job->report_path, job->line.operands[0], error) &&
           option_output(job->report_path, model_path, error);
}

static void present_overall(evaluation *job, const confusion *binary, const char *note)
{
    g_autoptr(grid) cells = grid_new("family|inputs|windows|" MEASURE_HEADERS);
    grid_add(cells, "%s", lab_model_family(job->model));
    grid_add(cells, "%s", input_set_names[job->model->code.inputs]);
    grid_add(cells, "%zu", confusion_total(binary));
    present_measures(cells, binary);
    present_table(&job->out, "Faulty or clean", note, cells);
}

static void present_outcomes(evaluation *job, const confusion *matrix)
{
    present_classes(&job->out, "Confusion matrix", matrix);
    present_heat_map(job->out.page, NULL, matrix);
}

static void present_cells(evaluation *job, const score_sheet *sheet)
{
    g_autoptr(grid) cells = grid_new("kind|intensity|" MEASURE_HEADERS);
    for (size_t index = 0; index < sheet->list.count; index++) {
        g_autoptr(confusion) binary = confusion_new(BINARY_CLASSES);
        confusion_merge(binary, sheet->outcomes[index]);
        grid_add(cells, "%s", fault_kind_name(sheet->list.cells[index].kind));
        grid_add(cells, "%g", sheet->list.cells[index].intensity);
        present_measures(cells, binary);
    }
    present_table(&job->out, "Each fault", NULL, cells);
    present_intensities(&job->out, "Among the intensities above.",
                        &(named_sheet){lab_model_family(job->model), sheet}, 1);
}

static bool score_injected(evaluation *job, ferrule_error *error)
{
    g_autoptr(score_sheet) sheet = sheet_new(&job->cells, job->model->classes);
    fault_trial trial = {sensor_stretch(job->readings), model_scale(job->model), &job->cells,
                         (uint64_t)job->seed};
    if (!evaluate_injected(job->model, &trial, sheet, error))
        return false;
    g_autoptr(confusion) binary = sheet_total(sheet, BINARY_CLASSES, false);
    g_autoptr(confusion) total = sheet_total(sheet, sheet->classes, false);
    present_overall(job, binary,
                    "Every window is judged twice: as it is, and with a fault whose size follows "
                    "from the readings that the model was trained on.");
    present_outcomes(job, total);
    present_cells(job, sheet);
    job->result = present_json_sheet(sheet);
    return true;
}

static void plot_labelled(evaluation *job)
{
    stretch readings = sensor_stretch(job->readings), labels = sensor_stretch(job->labels);
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(plot_span));
    size_t visible = 1 + labels.count / 1000; /* spans closer than this would merge on the page */
    for (size_t row = 1, last = 0; row <= labels.count; row++) {
        if (!(labels.values[row - 1] > 0 || labels.values[row - 1] < 0))
            continue;
        if (last == 0 || row - last > visible)
            g_array_append_vals(spans, &(plot_span){.from = (double)row}, 1);
        g_array_index(spans, plot_span, spans->len - 1).to = (double)row;
        last = row;
    }
    report_line_plot(
        job->out.page,
        &(line_plot){.title = "The readings, with the labelled faults shaded",
                     .x_label = "row",
                     .lines = &(plot_line){.y = readings.values, .count = readings.count},
                     .line_count = 1,
                     .spans = (const plot_span *)spans->data,
                     .span_count = spans->len});
}

static bool score_labelled(evaluation *job, ferrule_error *error)
{
    g_autoptr(confusion) binary = confusion_new(BINARY_CLASSES);
    if (!evaluate_labelled(job->model, sensor_stretch(job->readings),
                           sensor_stretch(job->labels).values, binary, error))
        return false;
    if (confusion_total(binary) == 0)
        return error_set(
            error, FERRULE_INVALID,
            "%s: every window lacks a reading or a label; write 0 in %s for a clean row",
            job->line.operands[0], job->label_column);
    present_overall(
        job, binary,
        "Windows lie side by side, and one is faulty if any of its rows is labelled so.");
    plot_labelled(job);
    present_outcomes(job, binary);
    job->result = present_json_confusion(binary);
    return true;
}

static bool score(evaluation *job, ferrule_error *error)
{
    const char *path = job->line.operands[0];
    const sensor_request requests[] = {{job->column, false, job->readings, NULL},
                                       {job->label_column, false, job->labels, NULL}};
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *title = g_strdup_printf("A sensor model, scored on %s", name);
    job->out = (audience){report_new(title), !job->line.json};
    if (!sensors_read(path, requests, job->label_column ? 2 : 1, error) ||
        !sensor_check_testable(sensor_stretch(job->readings), path, error) ||
        !(job->label_column ? score_labelled : score_injected)(job, error))
        return false;

    input_set inputs = job->model->code.inputs;
    const float *shares = model_importance(job->model);
    if (shares) {
        present_importance(&job->out, lab_model_family(job->model), inputs, shares);
        json_object_set_new(job->result, "importance", present_json_importance(inputs, shares));
    }
    json_object_set_new(job->result, "family", json_string(lab_model_family(job->model)));
    json_object_set_new(job->result, "inputs", json_string(input_set_names[inputs]));
    if (job->line.json)
        command_print_json(g_steal_pointer(&job->result));
    return !job->report_path || report_save(job->out.page, job->report_path, error);
}

int lab_eval_command(int argc, char **argv)
{
    ferrule_error error;
    g_auto(evaluation) job = {
        .seed = DEFAULT_SEED, .readings = sensor_readings_new(), .labels = sensor_readings_new()};
    bool done = parse(&job, argc, argv, &error) && score(&job, &error);
    return done ? EXIT_FINE : command_fail(&error);
}
