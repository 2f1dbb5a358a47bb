#include "services/anomalyd/lab/sheet.h"

#include <math.h>

score_sheet *sheet_new(const cell_list *list, size_t classes)
{
    score_sheet *sheet = g_new0(score_sheet, 1);
    sheet->list = *list;
    sheet->classes = classes;
    for (size_t index = 0; index < list->count; index++)
        sheet->outcomes[index] = confusion_new(classes);
    return sheet;
}

void sheet_free(score_sheet *sheet)
{
    for (size_t index = 0; sheet && index < sheet->list.count; index++)
        g_free(sheet->outcomes[index]);
    g_free(sheet);
}

confusion *sheet_cell(const score_sheet *sheet, const fault_cell *cell)
{
    return sheet->outcomes[cells_place(&sheet->list, cell)];
}

void sheet_merge(score_sheet *total, const score_sheet *part)
{
    for (size_t index = 0; index < total->list.count; index++)
        confusion_merge(total->outcomes[index], part->outcomes[index]);
}

confusion *sheet_total(const score_sheet *sheet, size_t classes, bool strong_only)
{
    confusion *total = confusion_new(classes);
    for (size_t index = 0; index < sheet->list.count; index++)
        if (!strong_only || cell_is_strong(&sheet->list.cells[index]))
            confusion_merge(total, sheet->outcomes[index]);
    return total;
}

double sheet_accuracy(const score_sheet *sheet, bool strong_only)
{
    g_autoptr(confusion) total = sheet_total(sheet, 2, strong_only);
    return confusion_accuracy(total);
}

double sheet_cell_accuracy(const score_sheet *sheet, const fault_cell *cell)
{
    g_autoptr(confusion) binary = confusion_new(2);
    confusion_merge(binary, sheet_cell(sheet, cell));
    return confusion_accuracy(binary);
}

double sheet_needed_intensity(const score_sheet *sheet, fault_kind kind)
{
    double needed = NAN;
    for (size_t index = 0; index < sheet->list.count; index++) {
        const fault_cell *cell = &sheet->list.cells[index];
        if (cell->kind != kind)
            continue;
        double accuracy = sheet_cell_accuracy(sheet, cell);
        if (isnan(accuracy))
            return NAN;
        needed = accuracy >= TARGET_ACCURACY ? fmin(needed, cell->intensity) : INFINITY;
    }
    return needed;
}
