/* Shows scores as text, as HTML and as JSON: the parts that `eval` and `compare` share. */
#ifndef LAB_PRESENT_H
#define LAB_PRESENT_H

#include "common/io/report/report.h"
#include "common/sdk/member/json.h"
#include "services/anomalyd/lab/encoding.h"
#include "services/anomalyd/lab/sheet.h"

/* Everything goes to the page. Headings and tables also go to stdout, unless that is for JSON. */
typedef struct {
    report *page;
    bool to_stdout;
} audience;

/* `note` says how to read the table; only the page shows it. */
void present_table(const audience *out, const char *heading, const char *note, const grid *cells);

/* Adds a share as a percentage, or a dash for NaN. */
void present_percent(grid *cells, double share);

/* Adds the four cells under MEASURE_HEADERS, from two classes. */
#define MEASURE_HEADERS "accuracy|precision|recall|F1"
void present_measures(grid *cells, const confusion *binary);

/* A table of each class's measures and counts. */
void present_classes(const audience *out, const char *heading, const confusion *matrix);

void present_heat_map(report *page, const char *title, const confusion *matrix);

/* One sheet, and the model behind it. */
typedef struct {
    const char *name;
    const score_sheet *sheet;
} named_sheet;

/* The intensity that each kind needs, for each sheet that tells; and plots of accuracy against
 * intensity. */
void present_intensities(const audience *out, const char *note, const named_sheet *sheets,
                         size_t count);

/* The leading features. `shares` has one for each feature of the input set. */
void present_importance(const audience *out, const char *model, input_set inputs,
                        const float *shares);

/* null for NaN and infinity. */
json_t *present_json_number(double value);

/* Measures, classes and counts. */
json_t *present_json_confusion(const confusion *matrix);

/* "cells" and "needed_intensity". */
json_t *present_json_cells(const score_sheet *sheet);

/* The same, with the binary measures of all cells together, and "by_kind" if it has kinds. */
json_t *present_json_sheet(const score_sheet *sheet);

json_t *present_json_importance(input_set inputs, const float *shares);

/* "clean", then "faulty" or the kinds. */
const char *present_class_name(size_t classes, size_t class_index);

#endif
