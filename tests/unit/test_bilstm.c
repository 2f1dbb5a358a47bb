#include <math.h>

#include "common/ml/bilstm_private.h"
#include "tests/unit/kit.h"

static const bilstm_spec spec = {.vocabulary = 8, .embedding = 6, .hidden = 8, .classes = 2};
static const uint32_t labels[] = {0, 1};
static const token_text samples[] = {{(const uint32_t[]){1, 2, 3, 4, 5}, 5, labels, 1, 1},
                                     {(const uint32_t[]){6, 2}, 2, labels, 2, 1}};

static double batch_loss(bilstm *model, bool multi_label)
{
    bilstm_forward(model, &(text_batch){{&samples[0], &samples[1]}, 2}, NULL);
    return bilstm_loss(model->scores, 2, &samples[0], multi_label) +
           bilstm_loss(model->scores + 2, 2, &samples[1], multi_label);
}

static void check_slope(bilstm *model, bool multi_label, float *weight, float expected)
{
    float kept = *weight, step = 0.001F;
    *weight = kept + step;
    double above = batch_loss(model, multi_label);
    *weight = kept - step;
    double below = batch_loss(model, multi_label);
    *weight = kept;
    assert_true(fabs((above - below) / (2 * step) - expected) < 0.002);
}

static void gradients_match_differences(void **state)
{
    for (int multi_label = 0; multi_label < 2; multi_label++) {
        random_source random = {3};
        g_autoptr(bilstm) model = bilstm_new(&spec, &random);
        weights_randomise(bilstm_vector(model, 0), spec.vocabulary * spec.embedding, 1, &random);
        g_autofree float *gradient = g_new(float, model->dense_count);
        batch_loss(model, multi_label);
        bilstm_backward(model, &(text_batch){{&samples[0], &samples[1]}, 2}, gradient);
        for (size_t index = 0; index < model->dense_count; index++)
            check_slope(model, multi_label, &model->weights[index], gradient[index]);
        /* Token 6 is the second text's first: step 0 forwards, and step 1 backwards. */
        check_slope(model, multi_label, bilstm_vector(model, 6),
                    model->input_gradients[0][1 * spec.embedding] +
                        model->input_gradients[1][3 * spec.embedding]);
    }
}

static void padding_does_not_reach_a_text(void **state)
{
    g_autoptr(bilstm) model = bilstm_new(&spec, &(random_source){1});
    float together[4], alone[2];
    bilstm_score(model, samples, 2, together);
    bilstm_score(model, samples + 1, 1, alone);
    assert_true(fabsf(together[2] - alone[0]) + fabsf(together[3] - alone[1]) < 1e-6F);
}

static const token_text orders[] = {{(const uint32_t[]){1, 2}, 2, labels, 1, 1},
                                    {(const uint32_t[]){2, 1}, 2, labels + 1, 1, 1}};

static void it_learns_word_order_and_is_stored_exactly(void **state)
{
    random_source random = {1};
    g_autoptr(bilstm) model = bilstm_new(&spec, &random);
    bilstm_train(model, orders, 2,
                 &(bilstm_options){.epochs = 20, .epoch_texts = 256, .learning_rate = 0.02},
                 &random);
    float scores[4], again[4];
    bilstm_score(model, orders, 2, scores);
    assert_true(scores[0] > scores[1] + 2 && scores[3] > scores[2] + 2);

    g_autoptr(GByteArray) file = g_byte_array_new();
    bilstm_save(model, file);
    g_autoptr(bilstm) loaded = bilstm_load(&(stored_reader){file->data, file->len});
    bilstm_score(loaded, orders, 2, again);
    assert_memory_equal(scores, again, sizeof scores);
    assert_null(bilstm_load(&(stored_reader){file->data, file->len - 1}));
}

static bool note_progress(void *furthest, double share_done)
{
    *(double *)furthest = share_done;
    return true;
}

static void it_stops_when_validation_gets_worse(void **state)
{
    const token_text contrary[] = {{orders[0].tokens, 2, labels + 1, 1, 1},
                                   {orders[1].tokens, 2, labels, 1, 1}};
    random_source random = {1};
    g_autoptr(bilstm) model = bilstm_new(&spec, &random);
    double furthest = 0;
    bilstm_options options = {false, 20, 256, 0.02, contrary, 2, {note_progress, &furthest}};
    assert_int_equal(bilstm_train(model, orders, 2, &options, &random), 1);
    assert_true(furthest < 0.21);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_differences),
        cmocka_unit_test(padding_does_not_reach_a_text),
        cmocka_unit_test(it_learns_word_order_and_is_stored_exactly),
        cmocka_unit_test(it_stops_when_validation_gets_worse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
