#include "services/anomalyd/detect/engine.h"

#include "common/ml/booster.h"
#include "services/anomalyd/lab/faults.h"

struct monitor_engine {
    booster *detector, *namer;
};

monitor_engine *monitor_engine_new(void)
{
    stored_reader reader = {.at = engine_trees, .left = engine_trees_size};
    monitor_engine *engine = g_new(monitor_engine, 1);
    engine->detector = booster_load(&reader);
    engine->namer = booster_load(&reader);
    g_assert(!reader.damaged);
    return engine;
}

void monitor_engine_free(monitor_engine *engine)
{
    if (!engine)
        return;
    booster_free(engine->detector);
    booster_free(engine->namer);
    g_free(engine);
}

double engine_fault_probability(const monitor_engine *engine, const float features[SHAPE_FEATURES])
{
    float probabilities[2];
    booster_predict(engine->detector, features, 1, probabilities);
    return probabilities[1];
}

fault_kind engine_name_fault(const monitor_engine *engine, const float features[SHAPE_FEATURES])
{
    float probabilities[FAULT_GENERATED_KINDS];
    booster_predict(engine->namer, features, 1, probabilities);
    fault_kind best = FAULT_STUCK;
    for (fault_kind kind = FAULT_STUCK; kind <= FAULT_SPIKE; kind++)
        if (probabilities[kind] > probabilities[best])
            best = kind;
    return best;
}
