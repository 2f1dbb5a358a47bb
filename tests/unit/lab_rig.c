#include "tests/unit/lab_rig.h"

#include <math.h>

#include "common/ml/booster_format.h"
#include "services/anomalyd/lab/features.h"

double *rig_signal(size_t count, uint64_t seed)
{
    random_source random = {seed};
    double *readings = g_new(double, count);
    for (size_t index = 0; index < count; index++)
        readings[index] =
            round(2000 + 200 * sin((double)index / 150) + 3 * random_normal(&random)) / 100;
    return readings;
}

static booster *one_split(void)
{
    g_autoptr(GByteArray) stored = g_byte_array_new();
    booster_put_header(stored, FEATURE_COUNT, KIND_CLASSES, 0, 1);
    stored_put(stored, 1);
    stored_put(stored, 3);
    booster_put_split(stored, FEATURE_DEVIATION, false, 0.5F);
    booster_put_leaf(stored, 2);
    booster_put_leaf(stored, -2);
    stored_put_floats(stored, (float[FEATURE_COUNT]){0, 1}, FEATURE_COUNT);
    return booster_load(&(stored_reader){.at = stored->data, .left = stored->len});
}

GByteArray *rig_model_file(void)
{
    const network_spec layers = {
        LAB_WINDOW, 2, KIND_CLASSES, 3, {{LAYER_RESIDUAL, 0, 2, 2}, {LAYER_LSTM, 1}, {LAYER_POOL}}};
    const network_spec stacker = {1, 2 * KIND_CLASSES, KIND_CLASSES};
    random_source random = {1};
    g_autoptr(lab_model) model = g_new(lab_model, 1);
    *model = (lab_model){
        .family = FAMILY_AUTO,
        .sensor = "CO2",
        .code = {INPUTS_WINDOW, 20, 1, 0.1F, 0.01F},
        .cells = {1, {{FAULT_DRIFT, 0.3}}},
        .classes = KIND_CLASSES,
        .member_count = 2,
        .members = {{FORM_FEATURES, one_split(), NULL},
                    {FORM_SEQUENCE, NULL, network_new(&layers, &random, NULL)}},
        .stacker = network_new(&stacker, &random, NULL),
    };
    return model_save(model);
}

void rig_reseal(GByteArray *file)
{
    model_seal(g_byte_array_set_size(file, file->len - 32));
}
