#include "services/anomalyd/lab/present.h"

#include <math.h>

#include "services/anomalyd/lab/model_parts.h"

json_t *present_json_number(double value)
{
    return isfinite(value) ? json_real(round(value * 1e5) / 1e5) : json_null();
}

static json_t *class_to_json(const confusion *matrix, size_t class_index)
{
    class_measures measures = confusion_measures(matrix, class_index);
    return json_pack("{so so so}", "precision", present_json_number(measures.precision), "recall",
                     present_json_number(measures.recall), "f1", present_json_number(measures.f1));
}

json_t *present_json_confusion(const confusion *matrix)
{
    size_t classes = matrix->classes;
    json_t *rows = json_array();
    g_autoptr(json_t) by_class = json_object();
    for (size_t actual = 0; actual < classes; actual++) {
        json_t *row = json_array();
        for (size_t said = 0; said < classes; said++)
            json_array_append_new(
                row, json_integer((json_int_t)matrix->counts[actual * classes + said]));
        json_array_append_new(rows, row);
        json_object_set_new(by_class, present_class_name(classes, actual),
                            class_to_json(matrix, actual));
    }
    json_t *result = json_pack("{so}", "accuracy", present_json_number(confusion_accuracy(matrix)));
    json_object_update_new(result, classes == BINARY_CLASSES
                                       ? class_to_json(matrix, 1)
                                       : json_pack("{so sO}", "macro_f1",
                                                   present_json_number(confusion_macro_f1(matrix)),
                                                   "classes", by_class));
    json_object_set_new(result, "confusion", rows);
    return result;
}

static json_t *cells_to_json(const score_sheet *sheet)
{
    json_t *cells = json_array();
    for (size_t index = 0; index < sheet->list.count; index++) {
        const fault_cell *cell = &sheet->list.cells[index];
        double accuracy = sheet_cell_accuracy(sheet, cell);
        if (!isnan(accuracy))
            json_array_append_new(
                cells, json_pack("{ss sf so}", "kind", fault_kind_name(cell->kind), "intensity",
                                 cell->intensity, "accuracy", present_json_number(accuracy)));
    }
    return cells;
}

json_t *present_json_cells(const score_sheet *sheet)
{
    json_t *needed = json_object();
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++) {
        double intensity = sheet_needed_intensity(sheet, kind);
        if (!isnan(intensity))
            json_object_set_new(needed, fault_kind_name(kind), present_json_number(intensity));
    }
    return json_pack("{so so}", "cells", cells_to_json(sheet), "needed_intensity", needed);
}

json_t *present_json_sheet(const score_sheet *sheet)
{
    g_autoptr(confusion) binary = sheet_total(sheet, BINARY_CLASSES, false);
    json_t *result = present_json_confusion(binary);
    if (sheet->classes == KIND_CLASSES) {
        g_autoptr(confusion) kinds = sheet_total(sheet, KIND_CLASSES, false);
        json_object_set_new(result, "by_kind", present_json_confusion(kinds));
    }
    json_object_update_new(result, present_json_cells(sheet));
    return result;
}

json_t *present_json_importance(input_set inputs, const float *shares)
{
    json_t *result = json_object();
    for (size_t feature = 0; feature < encoding_feature_count(inputs); feature++)
        json_object_set_new(result, encoding_feature_name(inputs, feature),
                            present_json_number(shares[feature]));
    return result;
}
