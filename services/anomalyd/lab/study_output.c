#include "services/anomalyd/lab/study_output.h"

#include <math.h>

#include "common/runtime/command.h"
#include "services/anomalyd/lab/sensors.h"

static confusion *home_total(const study *work, const study_entrant *entrant, study_task task)
{
    g_autoptr(score_sheet) pooled = study_pool(work, entrant, GROUND_HOME, task);
    return sheet_total(pooled, pooled->classes, task == TASK_CELLS);
}

static void present_summary(const study *work, const audience *out)
{
    static const char *const tasks[TASK_COUNT] = {"strong cells", "whole grid", "by kind"};
    g_autoptr(grid) cells =
        grid_new("model|strong cells|whole grid|precision|recall|F1|by kind|macro F1");
    const char *names[STUDY_MAX_ENTRANTS];
    double percents[STUDY_MAX_ENTRANTS][TASK_COUNT];
    for (size_t index = 0; index < work->entrant_count; index++) {
        const study_entrant *entrant = &work->entrants[index];
        names[index] = entrant->name;
        grid_add(cells, "%s", entrant->name);
        for (study_task task = 0; task < TASK_COUNT; task++) {
            g_autoptr(confusion) total = home_total(work, entrant, task);
            percents[index][task] = 100 * confusion_accuracy(total);
            if (task == TASK_GRID)
                present_measures(cells, total);
            else
                present_percent(cells, confusion_accuracy(total));
            if (task == TASK_KINDS)
                present_percent(cells, confusion_macro_f1(total));
        }
    }
    present_table(out, "Accuracy",
                  "Strong cells: one model for each sensor and each kind's strong intensity. Whole "
                  "grid: one model a sensor for all 22 cells, with its precision, recall and F1. "
                  "By kind: one model a sensor that must also name the fault. Half of all windows "
                  "are clean. A model's name gives its family and its inputs: the window alone, or "
                  "with the 60 readings before it as context.",
                  cells);
    report_bar_chart(out->page, &(bar_chart){NULL, names, work->entrant_count, tasks, TASK_COUNT,
                                             percents[0], "%"});
}

static void add_kind_columns(grid *cells)
{
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++)
        grid_add_column(cells, fault_kind_name(kind));
    grid_add_column(cells, "whole grid");
}

static double strong_accuracy(const score_sheet *sheet, fault_kind kind)
{
    return sheet_cell_accuracy(sheet, &(fault_cell){kind, fault_grid_of(kind)->strong});
}

/* The cells under add_kind_columns. */
static void add_kind_scores(grid *cells, score_sheet *const sheets[TASK_COUNT])
{
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++)
        present_percent(cells, strong_accuracy(sheets[TASK_CELLS], kind));
    present_percent(cells, sheet_accuracy(sheets[TASK_GRID], false));
}

/* A bar for each of `count` sheets, at each kind's strong cell. */
static void chart_kinds(report *page, const char *title, const named_sheet *sheets, size_t count)
{
    const char *kinds[FAULT_GENERATED_KINDS], *series[STUDY_MAX_ENTRANTS];
    double percents[FAULT_GENERATED_KINDS * STUDY_MAX_ENTRANTS];
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++) {
        kinds[kind] = fault_kind_name(kind);
        for (size_t index = 0; index < count; index++) {
            series[index] = sheets[index].name;
            percents[kind * count + index] = 100 * strong_accuracy(sheets[index].sheet, kind);
        }
    }
    report_bar_chart(
        page, &(bar_chart){title, kinds, FAULT_GENERATED_KINDS, series, count, percents, "%"});
}

static void present_sensor(const study *work, size_t sensor, const audience *out)
{
    g_autoptr(grid) cells = grid_new("model");
    named_sheet sheets[STUDY_MAX_ENTRANTS];
    add_kind_columns(cells);
    for (size_t index = 0; index < work->entrant_count; index++) {
        const study_entrant *entrant = &work->entrants[index];
        grid_add(cells, "%s", entrant->name);
        add_kind_scores(cells, entrant->sheets[sensor][GROUND_HOME]);
        sheets[index] =
            (named_sheet){entrant->name, entrant->sheets[sensor][GROUND_HOME][TASK_CELLS]};
    }
    g_autofree char *heading =
        g_strdup_printf("%s: accuracy on each strong cell", work->sensors[sensor].name);
    present_table(out, heading, NULL, cells);
    chart_kinds(out->page, NULL, sheets, work->entrant_count);
}

static void present_sweeps(const study *work, const audience *out)
{
    g_autoptr(GPtrArray) pools = g_ptr_array_new_with_free_func((GDestroyNotify)sheet_free);
    named_sheet sheets[STUDY_MAX_ENTRANTS];
    for (size_t index = 0; index < work->entrant_count; index++) {
        const study_entrant *entrant = &work->entrants[index];
        if (!entrant->thorough)
            continue;
        score_sheet *pooled = study_pool(work, entrant, GROUND_HOME, TASK_CELLS);
        sheets[pools->len] = (named_sheet){entrant->name, pooled};
        g_ptr_array_add(pools, pooled);
    }
    if (pools->len > 0)
        present_intensities(out,
                            "With one model for each cell, on all sensors together. An intensity "
                            "counts standard deviations: of the readings for stuck, offset and "
                            "drift, and of their steps for the others.",
                            sheets, pools->len);
}

static void present_kinds(const study *work, const audience *out)
{
    g_autoptr(confusion) best = NULL;
    const char *best_name = NULL;
    for (size_t index = 0; index < work->entrant_count; index++) {
        g_autoptr(confusion) total = home_total(work, &work->entrants[index], TASK_KINDS);
        if (!best || confusion_accuracy(total) > confusion_accuracy(best)) {
            g_free(best);
            best = g_steal_pointer(&total);
            best_name = work->entrants[index].name;
        }
    }
    g_autofree char *heading = g_strdup_printf("Confusion by kind: %s", best_name);
    present_classes(out, heading, best);
    for (size_t index = 0; index < work->entrant_count; index++) {
        g_autoptr(confusion) total = home_total(work, &work->entrants[index], TASK_KINDS);
        present_heat_map(out->page, work->entrants[index].name, total);
    }
}

static const char *const ground_names[GROUND_COUNT] = {"home", "moved", "retrained"};

static void present_foreign(const study *work, size_t sensor, const audience *out)
{
    g_autoptr(grid) cells = grid_new("model|ground");
    add_kind_columns(cells);
    for (size_t index = 0; index < work->entrant_count; index++) {
        const study_entrant *entrant = &work->entrants[index];
        study_ground last = entrant->thorough ? GROUND_RETRAINED : GROUND_MOVED;
        for (study_ground ground = 0; ground <= last; ground++) {
            grid_add(cells, "%s", entrant->name);
            grid_add(cells, "%s", ground_names[ground]);
            add_kind_scores(cells, entrant->sheets[sensor][ground]);
        }
    }
    g_autofree char *heading =
        g_strdup_printf("%s: cross-validation on another deployment", work->sensors[sensor].name);
    present_table(out, heading,
                  "Home: as above. Moved: the same models, on the other deployment's sensors. "
                  "Retrained: each third of such a sensor's recording, judged by models trained on "
                  "the other two. The six kinds are at their strong intensities.",
                  cells);
    for (size_t index = 0; index < work->entrant_count; index++) {
        const study_entrant *entrant = &work->entrants[index];
        named_sheet sheets[GROUND_COUNT];
        for (study_ground ground = 0; ground < GROUND_COUNT; ground++)
            sheets[ground] =
                (named_sheet){ground_names[ground], entrant->sheets[sensor][ground][TASK_CELLS]};
        if (entrant->thorough)
            chart_kinds(out->page, entrant->name, sheets, GROUND_COUNT);
    }
}

static void plot_examples(const study *work, report *page)
{
    const study_sensor *sensor = &work->sensors[0];
    stretch readings = sensor_stretch(sensor->training);
    signal_scale scale = signal_scale_measure(readings.values, readings.count);
    report_heading(page, "The six faults");
    report_paragraph(page, "At their strong intensities, in %s. The window is shaded.",
                     sensor->name);
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++) {
        cell_list strong = {1, {{kind, fault_grid_of(kind)->strong}}};
        g_autoptr(window_set) pair =
            window_set_new(&(window_recipe){readings, scale, &strong, 1, false, kind});
        double values[2 * LAB_SPAN];
        for (size_t index = 0; index < G_N_ELEMENTS(values); index++)
            values[index] = pair->spans[index];
        const plot_line lines[] = {{"faulty", NULL, values + LAB_SPAN, LAB_SPAN},
                                   {"clean", NULL, values, LAB_SPAN}};
        report_line_plot(page, &(line_plot){.title = fault_kind_name(kind),
                                            .lines = lines,
                                            .line_count = G_N_ELEMENTS(lines),
                                            .spans = &(plot_span){LAB_CONTEXT + 1, LAB_SPAN, NULL},
                                            .span_count = 1,
                                            .compact = true});
    }
}

void study_present(const study *work, const audience *out)
{
    present_summary(work, out);
    plot_examples(work, out->page);
    for (size_t sensor = 0; sensor < work->sensor_count; sensor++)
        present_sensor(work, sensor, out);
    present_sweeps(work, out);
    present_kinds(work, out);
    for (size_t index = 0; index < work->entrant_count; index++) {
        const study_entrant *entrant = &work->entrants[index];
        if (entrant->importance)
            present_importance(out, entrant->name, entrant->inputs, entrant->importance);
    }
    for (size_t sensor = 0; sensor < work->sensor_count; sensor++)
        if (work->sensors[sensor].foreign->len > 0)
            present_foreign(work, sensor, out);
}

static json_t *sensor_json(const study_sensor *sensor, const study_entrant *entrant, size_t index)
{
    g_autofree char *name = command_printable(sensor->name);
    json_t *result = json_pack("{ss}", "name", name);
    for (study_ground ground = 0; ground < GROUND_COUNT; ground++) {
        score_sheet *const *sheets = entrant->sheets[index][ground];
        double whole = sheet_accuracy(sheets[TASK_GRID], false);
        if (!isnan(whole))
            json_object_set_new(
                result, ground_names[ground],
                json_pack("{so so}", "strong_cells",
                          present_json_number(sheet_accuracy(sheets[TASK_CELLS], true)),
                          "whole_grid", present_json_number(whole)));
    }
    return result;
}

json_t *study_entrant_json(const study *work, const study_entrant *entrant)
{
    static const char *const keys[TASK_COUNT] = {"each_cell", "whole_grid", "naming_kinds"};
    g_autoptr(confusion) strong = home_total(work, entrant, TASK_CELLS);
    json_t *sensors = json_array();
    json_t *result =
        json_pack("{ss ss so}", "family", model_family_names[entrant->family], "inputs",
                  input_set_names[entrant->inputs], "strong_cells", present_json_confusion(strong));
    for (study_task task = 0; task < TASK_COUNT; task++) {
        g_autoptr(score_sheet) pooled = study_pool(work, entrant, GROUND_HOME, task);
        json_object_set_new(result, keys[task],
                            task == TASK_CELLS ? present_json_cells(pooled)
                                               : present_json_sheet(pooled));
    }
    for (size_t index = 0; index < work->sensor_count; index++)
        json_array_append_new(sensors, sensor_json(&work->sensors[index], entrant, index));
    json_object_set_new(result, "sensors", sensors);
    if (entrant->importance)
        json_object_set_new(result, "importance",
                            present_json_importance(entrant->inputs, entrant->importance));
    return result;
}
