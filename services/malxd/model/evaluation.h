/* How well a model's scores tell malware from clean files. */
#ifndef MALXD_EVALUATION_H
#define MALXD_EVALUATION_H

#include "services/malxd/model/model.h"

typedef struct {
    double margin;
    bool is_malware;
} scored_row;

/* Sorts `rows`, a GArray of scored_row. Gives the counts, "auc", "detection" at 1% and 0.1% false
 * positives, "bands" and the "roc" curve. A figure that needs a class with no rows is null. */
json_t *evaluation_of(GArray *rows);

/* The same for the labelled rows of several files. */
MUST_CHECK json_t *evaluate_files(const malware_model *model, const char *const *paths,
                                  const char *label_column, ferrule_error *error);

#endif
