/* Predicts a device's attack classes, with one classifier of trees for each class. */
#ifndef ATTACK_PREDICTOR_H
#define ATTACK_PREDICTOR_H

#include "common/ml/stored.h"
#include "services/vulnd/attack/devices.h"

typedef struct {
    bool forest;      /* a random forest instead of gradient boosting */
    bool device_only; /* leaves the weaknesses out */
    bool unweighted;  /* else a class's rows weigh as much as all the others */
    unsigned trees;   /* for each class */
    uint32_t seed;
} predictor_plan;

typedef struct predictor predictor;

/* `devices` holds at least one labelled device_row. */
MUST_CHECK predictor *predictor_train(const GPtrArray *devices, const predictor_plan *plan,
                                      ferrule_error *error);
void predictor_free(predictor *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(predictor, predictor_free)

/* Whether it learnt from any of the row's weaknesses. */
bool predictor_knows_weakness(const predictor *model, const device_row *row);

/* Writes a score from 0 to 1 for each class, and returns those above a half. */
attack_set predictor_predict(const predictor *model, const device_row *row,
                             float scores[ATTACK_CLASSES]);

void predictor_save(const predictor *model, GByteArray *out);

/* Returns NULL, and marks the reader, if the bytes are damaged. */
MUST_CHECK predictor *predictor_load(stored_reader *reader);

#endif
