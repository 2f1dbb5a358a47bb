#include "services/anomalyd/lab/present.h"

#include <math.h>

#include "common/ml/softmax.h"
#include "common/runtime/command.h"
#include "services/anomalyd/lab/model_parts.h"

enum { LEADING_FEATURES = 10 };

void present_table(const audience *out, const char *heading, const char *note, const grid *cells)
{
    report_heading(out->page, heading);
    if (note)
        report_paragraph(out->page, "%s", note);
    report_table(out->page, cells);
    if (out->to_stdout) {
        g_autofree char *printable = command_printable(heading);
        printf("%s\n", printable);
        grid_print(cells, stdout);
        putchar('\n');
    }
}

void present_percent(grid *cells, double share)
{
    if (isnan(share))
        grid_add(cells, "-");
    else
        grid_add(cells, "%.1f%%", 100 * share);
}

static void add_class_measures(grid *cells, const confusion *matrix, size_t class_index)
{
    class_measures measures = confusion_measures(matrix, class_index);
    present_percent(cells, measures.precision);
    present_percent(cells, measures.recall);
    present_percent(cells, measures.f1);
}

void present_measures(grid *cells, const confusion *binary)
{
    present_percent(cells, confusion_accuracy(binary));
    add_class_measures(cells, binary, 1);
}

const char *present_class_name(size_t classes, size_t class_index)
{
    if (class_index == 0)
        return "clean";
    return classes == KIND_CLASSES ? fault_kind_name((fault_kind)(class_index - 1)) : "faulty";
}

void present_classes(const audience *out, const char *heading, const confusion *matrix)
{
    size_t classes = matrix->classes;
    g_autoptr(grid) cells = grid_new("true class|precision|recall|F1");
    for (size_t said = 0; said < classes; said++)
        grid_add_column(cells, present_class_name(classes, said));
    for (size_t actual = 0; actual < classes; actual++) {
        grid_add(cells, "%s", present_class_name(classes, actual));
        add_class_measures(cells, matrix, actual);
        for (size_t said = 0; said < classes; said++)
            grid_add(cells, "%zu", matrix->counts[actual * classes + said]);
    }
    present_table(out, heading, "The columns on the right count what the model said.", cells);
}

void present_heat_map(report *page, const char *title, const confusion *matrix)
{
    const char *names[KIND_CLASSES];
    for (size_t index = 0; index < matrix->classes; index++)
        names[index] = present_class_name(matrix->classes, index);
    report_confusion(page, title, names, matrix->classes, matrix->counts);
}

typedef struct {
    double intensities[GRID_MAX_CELLS], accuracies[GRID_MAX_CELLS];
} curve;

static plot_line trace_curve(const named_sheet *entry, fault_kind kind, curve *points)
{
    const cell_list *list = &entry->sheet->list;
    size_t count = 0;
    for (const fault_cell *cell = list->cells; cell < list->cells + list->count; cell++) {
        if (cell->kind != kind)
            continue;
        points->intensities[count] = cell->intensity;
        points->accuracies[count++] = 100 * sheet_cell_accuracy(entry->sheet, cell);
    }
    return (plot_line){entry->name, points->intensities, points->accuracies, count};
}

static void plot_intensities(report *page, const named_sheet *sheets, size_t count, fault_kind kind)
{
    g_autofree curve *curves = g_new(curve, count);
    g_autofree plot_line *lines = g_new0(plot_line, count + 1);
    for (size_t index = 0; index < count; index++)
        lines[index] = trace_curve(&sheets[index], kind, &curves[index]);
    if (lines->count < 2)
        return;
    const double ends[] = {lines->x[0], lines->x[lines->count - 1]};
    const double target[] = {100 * TARGET_ACCURACY, 100 * TARGET_ACCURACY};
    lines[count] = (plot_line){"target", ends, target, 2};
    g_autofree char *title = g_strdup_printf("%s: accuracy, %%", fault_kind_name(kind));
    report_line_plot(page, &(line_plot){.title = title,
                                        .x_label = "intensity k",
                                        .x_axis = ends[0] > 0 ? AXIS_LOGARITHMIC : AXIS_LINEAR,
                                        .lines = lines,
                                        .line_count = count + 1,
                                        .compact = true});
}

static void add_needed(grid *cells, const score_sheet *sheet, fault_kind kind)
{
    double needed = sheet_needed_intensity(sheet, kind);
    if (isnan(needed)) {
        grid_add(cells, "-");
    } else if (isinf(needed)) {
        size_t beyond = cells_place(&sheet->list, &(fault_cell){kind, INFINITY});
        grid_add(cells, ">%g", sheet->list.cells[beyond - 1].intensity);
    } else {
        grid_add(cells, "%g", needed);
    }
}

void present_intensities(const audience *out, const char *note, const named_sheet *sheets,
                         size_t count)
{
    g_autoptr(grid) cells = grid_new("model");
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++)
        grid_add_column(cells, fault_kind_name(kind));
    for (size_t index = 0; index < count; index++) {
        grid_add(cells, "%s", sheets[index].name);
        for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++)
            add_needed(cells, sheets[index].sheet, kind);
    }
    present_table(out, "The least intensity for 95% accuracy", note, cells);
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++)
        plot_intensities(out->page, sheets, count, kind);
}

void present_importance(const audience *out, const char *model, input_set inputs,
                        const float *shares)
{
    size_t width = encoding_feature_count(inputs), shown = MIN(width, LEADING_FEATURES);
    g_autofree float *left = g_memdup2(shares, width * sizeof *shares);
    g_autoptr(grid) cells = grid_new("feature|share of the trees' gain");
    const char *names[LEADING_FEATURES];
    double percents[LEADING_FEATURES];
    for (size_t rank = 0; rank < shown; rank++) {
        size_t feature = softmax_winner(left, width);
        left[feature] = -INFINITY;
        names[rank] = encoding_feature_name(inputs, feature);
        percents[rank] = 100.0 * shares[feature];
        grid_add(cells, "%s", names[rank]);
        present_percent(cells, shares[feature]);
    }
    g_autofree char *heading = g_strdup_printf("Feature importance: %s", model);
    present_table(out, heading, NULL, cells);
    report_bar_chart(
        out->page,
        &(bar_chart){.labels = names, .label_count = shown, .values = percents, .unit = "%"});
}
