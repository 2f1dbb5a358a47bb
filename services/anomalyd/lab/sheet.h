/* A model's outcomes on each cell of a list. */
#ifndef LAB_SHEET_H
#define LAB_SHEET_H

#include "common/ml/confusion.h"
#include "services/anomalyd/lab/cells.h"

#define TARGET_ACCURACY 0.95

typedef struct {
    cell_list list;
    size_t classes;
    confusion *outcomes[GRID_MAX_CELLS]; /* empty for a cell that was not tried */
} score_sheet;

score_sheet *sheet_new(const cell_list *list, size_t classes);
void sheet_free(score_sheet *sheet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(score_sheet, sheet_free)

/* The cell must be on the sheet. */
confusion *sheet_cell(const score_sheet *sheet, const fault_cell *cell);

/* Adds a sheet of the same cells. */
void sheet_merge(score_sheet *total, const score_sheet *part);

/* The outcomes of all cells together, or of the strong ones. With two `classes`, one fault taken
 * for another counts as right. */
confusion *sheet_total(const score_sheet *sheet, size_t classes, bool strong_only);

/* Of telling faulty from clean. NaN where nothing was tried. */
double sheet_accuracy(const score_sheet *sheet, bool strong_only);
double sheet_cell_accuracy(const score_sheet *sheet, const fault_cell *cell);

/* The weakest intensity of a kind at which it, and every stronger one, reaches TARGET_ACCURACY.
 * Infinity if the strongest falls short; NaN if the kind is absent or a cell of it was not tried.
 */
double sheet_needed_intensity(const score_sheet *sheet, fault_kind kind);

#endif
