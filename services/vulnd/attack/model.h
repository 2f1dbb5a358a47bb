/* What `ferrule attack train` writes: a predictor that sees weaknesses, and one for the devices
 * that have none that it knows. */
#ifndef ATTACK_MODEL_H
#define ATTACK_MODEL_H

#include "services/vulnd/attack/predictor.h"

typedef struct {
    predictor *full, *device_only;
} attack_model;

void attack_model_clear(attack_model *model);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(attack_model, attack_model_clear)

MUST_CHECK bool attack_model_train(attack_model *model, const GPtrArray *devices,
                                   predictor_plan plan, ferrule_error *error);

MUST_CHECK bool attack_model_save(const attack_model *model, const char *path,
                                  ferrule_error *error);
MUST_CHECK bool attack_model_load(attack_model *model, const char *path, ferrule_error *error);

#endif
