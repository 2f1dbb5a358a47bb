/* The `auto` family: a time-boxed search for classifiers, and a stacked ensemble of the best. */
#ifndef LAB_SEARCH_H
#define LAB_SEARCH_H

#include "services/anomalyd/lab/train.h"

/* Gives `model` its members and its stacker. `examples` holds the same windows, in time order, in
 * each form. */
MUST_CHECK bool search_ensemble(const training_plan *plan, const example_set examples[FORM_COUNT],
                                random_source *random, lab_model *model, ferrule_error *error);

#endif
