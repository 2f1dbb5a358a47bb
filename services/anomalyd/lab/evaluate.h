/* Scores a model on readings that it has not seen. */
#ifndef LAB_EVALUATE_H
#define LAB_EVALUATE_H

#include "services/anomalyd/lab/model_parts.h"
#include "services/anomalyd/lab/sheet.h"
#include "services/anomalyd/lab/windows.h"

/* Which faults are put into which readings. The same trial gives every model the same windows. */
typedef struct {
    stretch readings; /* must hold a window */
    signal_scale scale;
    const cell_list *cells;
    uint64_t seed;
} fault_trial;

/* Adds the outcomes of each cell, half of them on clean windows, to `sheet`. A sheet by kind needs
 * a model by kind. */
MUST_CHECK bool evaluate_injected(lab_model *model, const fault_trial *trial, score_sheet *sheet,
                                  ferrule_error *error);

/* For readings that hold faults already: `labels` is not 0 at each faulty one. Takes windows side
 * by side, and counts one as faulty if any of its readings is. `outcomes` has two classes. */
MUST_CHECK bool evaluate_labelled(lab_model *model, stretch readings, const double *labels,
                                  confusion *outcomes, ferrule_error *error);

#endif
