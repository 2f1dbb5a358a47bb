/* A window classifier trained by `ferrule anomaly train`, of any family. Not thread-safe. */
#ifndef LAB_MODEL_H
#define LAB_MODEL_H

#include <stddef.h>
#include <stdint.h>

#include "common/sdk/member/error.h"

enum { LAB_MODEL_MAX_BYTES = 32 << 20 };

typedef struct lab_model lab_model;

/* Reads the bytes of a model file, checking its version, checksum and sizes. */
MUST_CHECK lab_model *lab_model_load(const uint8_t *data, size_t size, ferrule_error *error);

/* The same for a file. */
MUST_CHECK lab_model *lab_model_read(const char *path, ferrule_error *error);
void lab_model_free(lab_model *model);

/* "xgboost", "cnn", "lstm", "tcn" or "auto". */
const char *lab_model_family(const lab_model *model);

/* The name of the series that it is for, or "" for any. A model knows that one sensor's scale
 * and habits, and raises false alarms on a different quantity. */
const char *lab_model_sensor(const lab_model *model);

/* How many consecutive readings make one input: the window and the context before it. At most 128.
 */
size_t lab_model_span(const lab_model *model);

typedef struct {
    float fault; /* probability that the window holds a fault */
    int kind;    /* a fault_kind from FAULT_STUCK to FAULT_SPIKE; -1 from a binary model */
} lab_verdict;

/* `readings` holds `count` inputs of lab_model_span raw readings each, oldest first. */
MUST_CHECK bool lab_model_judge(lab_model *model, const float *readings, size_t count,
                                lab_verdict *verdicts, ferrule_error *error);

#endif
