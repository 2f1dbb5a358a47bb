#include "services/anomalyd/lab/evaluate.h"

#include <math.h>

enum { LEAST_PAIRS = 4000, PAIRS_PER_CELL = 1000 };

static size_t class_of(lab_verdict verdict, size_t classes)
{
    if (verdict.fault < 0.5F)
        return 0;
    return classes == KIND_CLASSES ? (size_t)(1 + verdict.kind) : 1;
}

bool evaluate_injected(lab_model *model, const fault_trial *trial, score_sheet *sheet,
                       ferrule_error *error)
{
    /* A cell never gets the same window twice: that would only swell its counts. */
    size_t cell_count = trial->cells->count;
    size_t each =
        MIN(MAX(PAIRS_PER_CELL, LEAST_PAIRS / cell_count), stretch_windows(trial->readings));
    g_autoptr(window_set) set = window_set_new(&(window_recipe){
        trial->readings, trial->scale, trial->cells, each * cell_count, false, trial->seed + 1});
    g_autofree lab_verdict *verdicts = g_new(lab_verdict, set->count);
    if (!model_judge_windows(model, set->spans + LAB_CONTEXT, LAB_SPAN, set->count, verdicts,
                             error))
        return false;
    for (size_t index = 0; index < set->count; index++) {
        confusion *matrix = sheet_cell(sheet, &trial->cells->cells[set->cells[index]]);
        confusion_add(matrix, window_set_label(set, trial->cells, index, matrix->classes),
                      class_of(verdicts[index], matrix->classes));
    }
    return true;
}

bool evaluate_labelled(lab_model *model, stretch readings, const double *labels,
                       confusion *outcomes, ferrule_error *error)
{
    for (size_t start = 0; start + LAB_SPAN <= readings.count; start += LAB_WINDOW) {
        float span[LAB_SPAN];
        bool whole = true, faulty = false;
        for (size_t index = 0; index < LAB_SPAN; index++) {
            double label = index < LAB_CONTEXT ? 0 : labels[start + index];
            span[index] = (float)readings.values[start + index];
            whole = whole && !isnan(span[index]) && !isnan(label);
            faulty = faulty || label != 0;
        }
        if (!whole)
            continue;
        lab_verdict verdict;
        if (!model_judge_windows(model, span + LAB_CONTEXT, LAB_SPAN, 1, &verdict, error))
            return false;
        confusion_add(outcomes, faulty, class_of(verdict, BINARY_CLASSES));
    }
    return true;
}
