/* The experiment behind `compare`: several kinds of model, each trained and scored in the same ways
 * on the same windows of several sensors. */
#ifndef LAB_STUDY_H
#define LAB_STUDY_H

#include "common/io/report/progress.h"
#include "services/anomalyd/lab/sheet.h"
#include "services/anomalyd/lab/train.h"

enum { STUDY_MAX_SENSORS = 8, STUDY_MAX_ENTRANTS = FAMILY_COUNT * INPUTS_COUNT, STUDY_FOLDS = 3 };

typedef enum {
    TASK_CELLS, /* a binary model for each cell */
    TASK_GRID,  /* one binary model for the whole grid */
    TASK_KINDS, /* one model for the whole grid that names the kind */
    TASK_COUNT,
} study_task;

typedef enum {
    GROUND_HOME,      /* scored on the sensor's test readings */
    GROUND_MOVED,     /* the same models, scored on another deployment's sensor */
    GROUND_RETRAINED, /* cross-validated within that other sensor */
    GROUND_COUNT,
} study_ground;

/* Its arrays hold doubles. */
typedef struct {
    const char *name;
    GArray *training, *test;
    GPtrArray *foreign; /* an array for each other deployment's sensor of this name */
} study_sensor;

typedef struct {
    model_family family;
    input_set inputs;
    char name[24];
    bool thorough; /* also trained on each weak cell, and retrained on foreign sensors */
    score_sheet *sheets[STUDY_MAX_SENSORS][GROUND_COUNT][TASK_COUNT];
    float *importance; /* the mean of its whole-grid models; NULL but for xgboost */
} study_entrant;

typedef struct {
    training_plan effort; /* its pairs, trials, seconds and seed hold for every model */
    size_t sensor_count, entrant_count;
    study_sensor sensors[STUDY_MAX_SENSORS];
    study_entrant entrants[STUDY_MAX_ENTRANTS];
} study;

void study_clear(study *work);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(study, study_clear)

/* With no readings yet. `name` is borrowed. */
study_sensor *study_add_sensor(study *work, const char *name);

/* Does nothing if that family with those inputs is in already. */
void study_add_entrant(study *work, model_family family, input_set inputs, bool thorough);

/* Checks all the readings before it trains anything. */
MUST_CHECK bool study_run(study *work, progress *bar, ferrule_error *error);

/* An entrant's outcomes on all sensors together. */
score_sheet *study_pool(const study *work, const study_entrant *entrant, study_ground ground,
                        study_task task);

#endif
