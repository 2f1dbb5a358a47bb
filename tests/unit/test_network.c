#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "common/ml/network.h"
#include "common/ml/softmax.h"

enum { STEPS = 6, CHANNELS = 2, WIDTH = STEPS * CHANNELS, CLASSES = 3, COUNT = 600 };

#define SPEC(count, ...)                                                                           \
    {                                                                                              \
        STEPS, CHANNELS, CLASSES, count,                                                           \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* Between them they put every kind of layer behind one with weights, so that the gradient by its
 * input is checked too. */
static const network_spec specs[] = {
    SPEC(4, {LAYER_LINEAR, 6, 3}, {LAYER_RECTIFIED, 8, 2, 2}, {LAYER_POOL}, {LAYER_RECTIFIED, 8}),
    SPEC(4, {LAYER_RECTIFIED, 8, 2}, {LAYER_RESIDUAL, 0, 2, 2}, {LAYER_RESIDUAL, 0, 3, 3},
         {LAYER_LAST}),
    SPEC(3, {LAYER_LSTM, 7}, {LAYER_LSTM, 5}, {LAYER_LAST}),
};

typedef struct {
    float rows[COUNT * WIDTH];
    uint32_t labels[COUNT];
} sequences;

/* The class is that of a pulse, at any step: none, in the first channel, or in the second. */
static example_set make_examples(sequences *data, size_t count, random_source *random)
{
    for (size_t row = 0; row < count; row++) {
        for (size_t index = 0; index < WIDTH; index++)
            data->rows[row * WIDTH + index] = (float)random_uniform(random, -0.5, 0.5);
        uint32_t label = data->labels[row] = row % CLASSES;
        if (label > 0)
            data->rows[row * WIDTH + random_below(random, STEPS) * CHANNELS + label - 1] = 2;
    }
    return (example_set){data->rows, data->labels, count, WIDTH, CLASSES};
}

/* A kink of a ReLU or a maximum may lie within the nudge. It then spoils the central difference and
 * that of one side, but not that of the other. */
static void check_gradient(network *model, const example_set *batch)
{
    const float nudge = 1e-3F;
    size_t count, telling = 0;
    float *weights = network_weights(model, &count);
    g_autofree float *gradient = g_new(float, count);
    g_autofree float *unused = g_new(float, count);
    double loss = network_gradient(model, batch, gradient);
    for (size_t index = 0; index < count; index++) {
        float kept = weights[index];
        weights[index] = kept + nudge;
        double above = (network_gradient(model, batch, unused) - loss) / nudge - gradient[index];
        weights[index] = kept - nudge;
        double below = (loss - network_gradient(model, batch, unused)) / nudge - gradient[index];
        weights[index] = kept;
        double allowed = 3e-4 + 0.005 * fabsf(gradient[index]);
        if (!(fabs(above + below) / 2 < allowed || fabs(above) < allowed || fabs(below) < allowed))
            fail_msg("weight %zu: %g is off by %g", index, gradient[index], (above + below) / 2);
        telling += fabsf(gradient[index]) > 3 * allowed;
    }
    assert_true(telling > count / 3);
}

static void gradients_match_finite_differences(void **state)
{
    for (size_t index = 0; index < G_N_ELEMENTS(specs); index++) {
        random_source random = {index};
        sequences data;
        example_set batch = make_examples(&data, 4, &random);
        g_autoptr(network) model = network_new(&specs[index], &random, NULL);
        size_t count;
        float *weights = network_weights(model, &count);
        for (size_t weight = 0; weight < count; weight++) /* no bias rests on a kink at zero */
            weights[weight] = (float)random_uniform(&random, -0.7, 0.7);
        check_gradient(model, &batch);
    }
}

static void learns_what_holds_for_unseen_sequences(void **state)
{
    for (size_t index = 0; index < G_N_ELEMENTS(specs); index++) {
        random_source random = {index};
        sequences data;
        example_set examples = make_examples(&data, COUNT, &random);
        g_autoptr(network) model = network_new(&specs[index], &random, NULL);
        network_train(model, &examples, &(network_options){20, 0.03}, &random);

        float probabilities[COUNT * CLASSES], alone[CLASSES];
        size_t right = 0;
        make_examples(&data, COUNT, &random);
        network_predict(model, data.rows, COUNT, probabilities);
        for (size_t row = 0; row < COUNT; row++)
            right += softmax_winner(&probabilities[row * CLASSES], CLASSES) == data.labels[row];
        assert_in_range(right, COUNT * 95 / 100, COUNT);

        network_predict(model, &data.rows[37 * WIDTH], 1, alone);
        assert_true(fabsf(alone[1] - probabilities[37 * CLASSES + 1]) < 1e-5);
    }
}

static void loads_whole_and_refuses_every_truncation(void **state)
{
    g_autoptr(network) model = network_new(&specs[1], &(random_source){1}, NULL);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    network_save(model, bytes);
    for (size_t cut = 0; cut < bytes->len; cut++)
        assert_null(network_load(&(stored_reader){.at = bytes->data, .left = cut}));
    g_autoptr(network) loaded =
        network_load(&(stored_reader){.at = bytes->data, .left = bytes->len});

    const float row[WIDTH] = {1, 2, 3, 4, 5, 6};
    float before[CLASSES], after[CLASSES];
    network_predict(model, row, 1, before);
    network_predict(loaded, row, 1, after);
    assert_memory_equal(before, after, sizeof before);
}

static void impossible_layers_are_refused(void **state)
{
    const network_spec refused[] = {
        SPEC(1, {LAYER_LSTM, 4}),
        SPEC(2, {LAYER_RECTIFIED, 0}, {LAYER_POOL}),
        SPEC(2, {LAYER_LSTM, NETWORK_MAX_EXTENT}, {LAYER_LAST}),
    };
    for (size_t index = 0; index < G_N_ELEMENTS(refused); index++)
        assert_null(network_new(&refused[index], &(random_source){1}, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(learns_what_holds_for_unseen_sequences),
        cmocka_unit_test(loads_whole_and_refuses_every_truncation),
        cmocka_unit_test(impossible_layers_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
