/* Trains a model of any family on a sensor's clean readings, with faults put in. */
#ifndef LAB_TRAIN_H
#define LAB_TRAIN_H

#include "services/anomalyd/lab/model_parts.h"
#include "services/anomalyd/lab/windows.h"

/* A few minutes of readings teach nothing; this is the least that is accepted. */
enum { TRAIN_LEAST_WINDOWS = 200 };

typedef struct {
    model_family family;
    input_set inputs;
    bool by_kind;
    cell_list cells;
    size_t pairs;    /* of windows to learn from; 0 for a number that suits the cells */
    unsigned trials; /* `auto` tries at most this many classifiers, */
    double seconds;  /* within this much processor time */
    uint64_t seed;
    training_watcher watcher;
} training_plan;

/* Fails if the readings are too few, or never change. */
MUST_CHECK bool train_check_readings(stretch readings, ferrule_error *error);

/* Faults are scaled by signal_scale_measure of the readings. */
MUST_CHECK lab_model *train_model(const training_plan *plan, stretch readings,
                                  ferrule_error *error);

/* The scale of the faults that the model was trained on. */
signal_scale model_scale(const lab_model *model);

#endif
