#include "services/anomalyd/lab/learners.h"

#include <math.h>

#include "services/anomalyd/lab/features.h"

learner learner_default(learner_kind kind)
{
    static const learner defaults[LEARNER_COUNT] = {
        {LEARNER_TREES, 6, 80, 0.2},        {LEARNER_CNN, 16, 4, 0.01},
        {LEARNER_LSTM, 16, 4, 0.02},        {LEARNER_TCN, 16, 4, 0.01},
        {LEARNER_PERCEPTRON, 48, 12, 0.01},
    };
    return defaults[kind];
}

static unsigned scaled(unsigned setting, double low, double high, random_source *random)
{
    return (unsigned)lround(setting * random_uniform(random, low, high));
}

learner learner_vary(learner_kind kind, random_source *random)
{
    learner settings = learner_default(kind);
    settings.size = scaled(settings.size, 0.7, kind == LEARNER_TREES ? 1.5 : 2, random);
    settings.passes = scaled(settings.passes, 1, 3, random);
    settings.learning_rate *= exp2(random_uniform(random, -1.5, 0.5));
    return settings;
}

input_form learner_form(learner_kind kind)
{
    return kind == LEARNER_TREES || kind == LEARNER_PERCEPTRON ? FORM_FEATURES : FORM_SEQUENCE;
}

static network_spec layers_of(learner_kind kind, uint32_t width)
{
    const layer_spec dense = {LAYER_RECTIFIED, 2 * width, 1, 1};
    const layer_spec pool = {.kind = LAYER_POOL}, last = {.kind = LAYER_LAST};
    switch (kind) {
    case LEARNER_CNN:
        return (network_spec){
            .layer_count = 4,
            .layers = {
                {LAYER_RECTIFIED, width, 3, 1}, {LAYER_RECTIFIED, width, 4, 1}, pool, dense}};
    case LEARNER_LSTM:
        return (network_spec){.layer_count = 3,
                              .layers = {{.kind = LAYER_LSTM, .width = width}, last, dense}};
    case LEARNER_TCN: /* dilations that let the last step see the whole window */
        return (network_spec){.layer_count = 5,
                              .layers = {{LAYER_RECTIFIED, width, 3, 1},
                                         {LAYER_RESIDUAL, width, 3, 3},
                                         {LAYER_RESIDUAL, width, 3, 6},
                                         pool,
                                         dense}};
    default:
        return (network_spec){.layer_count = 2, .layers = {dense, {LAYER_RECTIFIED, width, 1, 1}}};
    }
}

bool learner_fit(const learner *settings, const example_set *examples, training_watcher watcher,
                 random_source *random, model_member *member, ferrule_error *error)
{
    *member = (model_member){.form = learner_form(settings->kind)};
    if (settings->kind == LEARNER_TREES) {
        booster_options options = {.rounds = settings->passes,
                                   .depth = settings->size,
                                   .bins = 64,
                                   .learning_rate = settings->learning_rate,
                                   .column_share = examples->width > FEATURE_COUNT ? 0.5 : 1,
                                   .seed = (uint32_t)random_next(random),
                                   .watcher = watcher};
        member->trees = booster_train(examples, &options, error);
        return member->trees != NULL;
    }
    network_spec spec = layers_of(settings->kind, settings->size);
    spec.steps = encoding_steps(member->form);
    spec.channels = examples->width / spec.steps;
    spec.classes = examples->classes;
    member->layers = network_new(&spec, random, error);
    if (!member->layers)
        return false;
    network_train(member->layers, examples,
                  &(network_options){settings->passes, settings->learning_rate, 0.01, watcher},
                  random);
    return true;
}
