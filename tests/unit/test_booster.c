#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <xgboost/c_api.h>

#include "common/ml/booster.h"
#include "common/ml/random.h"
#include "common/ml/softmax.h"

enum { COUNT = 403, WIDTH = 3, MOST_CLASSES = 3 };

typedef struct {
    float rows[COUNT * WIDTH];
    uint32_t labels[COUNT];
} table;

/* The label follows from features 0 and 1; feature 2 is noise. The values are whole numbers, so
 * many lie exactly on a threshold. Some are missing. */
static example_set make_examples(table *data, size_t classes)
{
    random_source random = {7};
    for (size_t row = 0; row < COUNT; row++) {
        float *values = &data->rows[row * WIDTH];
        for (size_t column = 0; column < WIDTH; column++)
            values[column] = (float)random_below(&random, 9) - 4;
        if (row % 7 == 0)
            values[row % 2] = NAN;
        data->labels[row] = (uint32_t)(((values[0] >= 0) + !(values[1] < 2)) % classes);
    }
    return (example_set){data->rows, data->labels, COUNT, WIDTH, classes};
}

static booster *train(table *data, size_t classes, uint32_t seed)
{
    example_set examples = make_examples(data, classes);
    booster_options options = {.rounds = 12, .depth = 4, .row_share = 0.8, .seed = seed};
    booster *model = booster_train(&examples, &options, NULL);
    assert_non_null(model);
    return model;
}

static GBytes *saved(const booster *model)
{
    GByteArray *bytes = g_byte_array_new();
    booster_save(model, bytes);
    return g_byte_array_free_to_bytes(bytes);
}

static void learns_and_ranks_features(void **state)
{
    for (size_t classes = 2; classes <= MOST_CLASSES; classes++) {
        table data;
        float probabilities[COUNT * MOST_CLASSES];
        g_autoptr(booster) model = train(&data, classes, 1);
        booster_predict(model, data.rows, COUNT, probabilities);
        for (size_t row = 0; row < COUNT; row++)
            assert_int_equal(softmax_winner(&probabilities[row * classes], classes),
                             data.labels[row]);
        const float *shares = booster_importance(model);
        assert_float_equal(shares[0] + shares[1] + shares[2], 1, 1e-5);
        assert_true(shares[2] < 0.05);
    }
}

static void compare_with_xgboost(size_t classes, const char *const settings[][2])
{
    table data;
    float labels[COUNT], ours[COUNT * MOST_CLASSES];
    make_examples(&data, classes);
    for (size_t row = 0; row < COUNT; row++)
        labels[row] = (float)data.labels[row];
    DMatrixHandle matrix;
    BoosterHandle handle;
    assert_int_equal(XGDMatrixCreateFromMat_omp(data.rows, COUNT, WIDTH, NAN, &matrix, 1), 0);
    assert_int_equal(XGDMatrixSetFloatInfo(matrix, "label", labels, COUNT), 0);
    assert_int_equal(XGBoosterCreate(&matrix, 1, &handle), 0);
    XGBoosterSetParam(handle, "nthread", "1");
    for (size_t index = 0; index < 3; index++)
        XGBoosterSetParam(handle, settings[index][0], settings[index][1]);
    for (int round = 0; round < 5; round++)
        assert_int_equal(XGBoosterUpdateOneIter(handle, round, matrix), 0);

    bst_ulong size;
    const char *json;
    const float *theirs;
    assert_int_equal(XGBoosterSaveModelToBuffer(handle, "{\"format\":\"json\"}", &size, &json), 0);
    g_autoptr(booster) model = booster_import(json, size, NULL);
    assert_non_null(model);
    assert_null(booster_import(json, size / 2, NULL));
    booster_predict(model, data.rows, COUNT, ours);
    assert_int_equal(XGBoosterPredict(handle, matrix, 0, 0, 0, &size, &theirs), 0);
    for (size_t index = 0; index < size; index++)
        assert_float_equal(ours[classes == 2 ? 2 * index + 1 : index], theirs[index], 1e-6);
    XGBoosterFree(handle);
    XGDMatrixFree(matrix);
}

static void answers_as_xgboost_does(void **state)
{
    compare_with_xgboost(2, (const char *const[][2]){{"objective", "binary:logistic"},
                                                     {"base_score", "0.3"},
                                                     {"tree_method", "hist"}});
    compare_with_xgboost(3, (const char *const[][2]){{"objective", "multi:softprob"},
                                                     {"num_class", "3"},
                                                     {"gamma", "2"}});
}

static void seed_decides_the_trees(void **state)
{
    table data;
    g_autoptr(booster) first = train(&data, 2, 1), other = train(&data, 2, 2);
    g_autoptr(booster) again = train(&data, 2, 1);
    g_autoptr(GBytes) first_bytes = saved(first), other_bytes = saved(other);
    g_autoptr(GBytes) again_bytes = saved(again);
    assert_true(g_bytes_equal(first_bytes, again_bytes));
    assert_false(g_bytes_equal(first_bytes, other_bytes));
}

static void loads_whole_and_refuses_every_truncation(void **state)
{
    table data;
    g_autoptr(booster) model = train(&data, 3, 1);
    g_autoptr(GBytes) bytes = saved(model);
    size_t size;
    const uint8_t *start = g_bytes_get_data(bytes, &size);
    for (size_t cut = 0; cut < size; cut++)
        assert_null(booster_load(&(stored_reader){.at = start, .left = cut}));
    g_autoptr(booster) loaded = booster_load(&(stored_reader){.at = start, .left = size});
    assert_non_null(loaded);
    g_autoptr(GBytes) again = saved(loaded);
    assert_true(g_bytes_equal(bytes, again));
}

static void bad_examples_give_an_error(void **state)
{
    table data;
    ferrule_error error;
    example_set examples = make_examples(&data, 2);
    data.labels[0] = 5;
    assert_null(booster_train(&examples, &(booster_options){0}, &error));
    assert_true(g_str_has_prefix(error.message, "XGBoost could not train"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(learns_and_ranks_features),
        cmocka_unit_test(answers_as_xgboost_does),
        cmocka_unit_test(seed_decides_the_trees),
        cmocka_unit_test(loads_whole_and_refuses_every_truncation),
        cmocka_unit_test(bad_examples_give_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
