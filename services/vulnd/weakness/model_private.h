#ifndef WEAKNESS_MODEL_PRIVATE_H
#define WEAKNESS_MODEL_PRIVATE_H

#include "services/vulnd/weakness/calibration.h"
#include "services/vulnd/weakness/linear.h"
#include "services/vulnd/weakness/model.h"
#include "services/vulnd/weakness/sequence.h"

struct weakness_model {
    json_t *classes; /* as classes_choose gives them */
    json_t *summary;
    size_t class_count;
    GPtrArray *kinds;     /* of weakness */
    GPtrArray *lineages;  /* for each class, a GPtrArray of its ancestors, the nearest first */
    GPtrArray *members;   /* for each kind, a GArray of the classes that are it or below it */
    GHashTable *by_label; /* to the weakness that covers it */
    calibration calibrated;
    linear *linear; /* either of these may be NULL */
    sequence *network;
};

/* With no learner yet. NULL unless `classes` lists 2 to LESSON_MAX_CLASSES different ones. */
weakness_model *weakness_model_new(json_t *classes);

#endif
