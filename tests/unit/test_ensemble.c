#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/ml/xgboost.h"
#include "common/sdk/member/buffer.h"
#include "tests/unit/forest_rig.h"

enum { WIDTH = 4, ROWS = 400, MARGINS = 1, CONTRIBUTIONS = 4, APPROXIMATE = 8 };

static const float *predict(xgboost_booster handle, const float *rows, size_t count, int options)
{
    g_auto(xgboost_matrix) matrix = NULL;
    const float *answers;
    bst_ulong size;
    assert_int_equal(XGDMatrixCreateFromMat_omp(rows, count, WIDTH, NAN, &matrix, 1), 0);
    assert_int_equal(XGBoosterPredict(handle, matrix, options, 0, 0, &size, &answers), 0);
    return answers;
}

/* The first feature is often 0 and often missing, with different outcomes; the last is a category.
 */
static xgboost_booster train(float *rows)
{
    random_source random = {1};
    float labels[ROWS];
    for (size_t index = 0; index < ROWS; index++) {
        float *row = rows + index * WIDTH;
        for (size_t column = 0; column < WIDTH; column++)
            row[column] = (float)random_normal(&random);
        row[0] = (float[]){0, NAN, row[0]}[index % 3];
        row[3] = (float)random_below(&random, 8);
        float category = (int)row[3] % 3 == 1 ? 1 : 0;
        labels[index] = (isnan(row[0]) ? 1 : row[0]) + row[1] * row[2] + category > 0.7F ? 1 : 0;
    }
    g_auto(xgboost_matrix) matrix = NULL;
    xgboost_booster handle;
    assert_int_equal(XGDMatrixCreateFromMat_omp(rows, ROWS, WIDTH, NAN, &matrix, 1), 0);
    XGDMatrixSetFloatInfo(matrix, "label", labels, ROWS);
    XGDMatrixSetStrFeatureInfo(matrix, "feature_type", (const char *[]){"q", "q", "q", "c"}, WIDTH);
    XGBoosterCreate(&matrix, 1, &handle);
    const char *settings[][2] = {{"nthread", "1"},
                                 {"tree_method", "hist"},
                                 {"base_score", "0.3"},
                                 {"objective", "binary:logistic"}};
    for (size_t index = 0; index < G_N_ELEMENTS(settings); index++)
        XGBoosterSetParam(handle, settings[index][0], settings[index][1]);
    for (int round = 0; round < 8; round++)
        assert_int_equal(XGBoosterUpdateOneIter(handle, round, matrix), 0);
    return handle;
}

static bytes saved_as(xgboost_booster handle, const char *settings)
{
    const char *saved;
    bst_ulong size;
    assert_int_equal(XGBoosterSaveModelToBuffer(handle, settings, &size, &saved), 0);
    return (bytes){(const uint8_t *)saved, size};
}

static void edge_values_take_the_leaves_that_xgboost_gives(void **state)
{
    float rows[ROWS * WIDTH];
    g_auto(xgboost_booster) handle = train(rows);
    const char *formats[] = {"{\"format\":\"json\"}", "{\"format\":\"ubj\"}"};
    for (size_t format = 0; format < G_N_ELEMENTS(formats); format++) {
        g_autoptr(ensemble) model = ensemble_parse(saved_as(handle, formats[format]), NULL);
        assert_true(model && model->category_words->len > 0);
        for (size_t index = 0; index < model->nodes->len; index++) {
            const ensemble_node *node = &ensemble_nodes(model)[index];
            float values[] = {node->threshold, nextafterf(node->threshold, -INFINITY), 0, NAN};
            for (size_t value = 0; node->left && value < G_N_ELEMENTS(values); value++) {
                float row[WIDTH];
                memcpy(row, rows + index % ROWS * WIDTH, sizeof row);
                row[node->feature] = values[value];
                assert_float_equal(ensemble_margin(model, row), *predict(handle, row, 1, MARGINS),
                                   1e-5);
            }
        }
    }
}

static void contributions_are_those_of_xgboost_and_sum_to_the_margin(void **state)
{
    float rows[ROWS * WIDTH];
    g_auto(xgboost_booster) handle = train(rows);
    g_autoptr(ensemble) model = ensemble_parse(saved_as(handle, "{\"format\":\"json\"}"), NULL);
    for (int exact = 0; exact < 2; exact++) {
        const float *theirs =
            predict(handle, rows, ROWS, CONTRIBUTIONS | (exact ? 0 : APPROXIMATE));
        for (const float *row = rows; row < rows + ROWS * WIDTH;
             row += WIDTH, theirs += WIDTH + 1) {
            double shares[WIDTH];
            double sum = (exact ? ensemble_shapley_contributions
                                : ensemble_path_contributions)(model, row, shares);
            assert_float_equal(sum, theirs[WIDTH], 1e-4);
            for (size_t column = 0; column < WIDTH; column++) {
                assert_float_equal(shares[column], theirs[column], 1e-4);
                sum += shares[column];
            }
            assert_true(fabs(sum - ensemble_margin(model, row)) < 1e-9);
        }
    }
}

static void a_base_score_in_brackets_is_read(void **state)
{
    float rows[ROWS * WIDTH];
    g_auto(xgboost_booster) handle = train(rows);
    bytes saved = saved_as(handle, "{\"format\":\"json\"}");
    g_autoptr(GString) text = g_string_new_len((const char *)saved.data, (gssize)saved.size);
    assert_int_equal(
        g_string_replace(text, "\"base_score\":\"3E-1\"", "\"base_score\":\"[2E-1]\"", 0), 1);
    g_autoptr(ensemble) model = forest_parse(text->str);
    assert_float_equal(ensemble_probability(model->base), 0.2, 1e-9);
}

static ensemble *stump(const char *threshold, int decision)
{
    g_autofree char *text = g_strdup_printf(
        "tree\r\nmax_feature_idx=0\r\nobjective=binary sigmoid:2\r\nTree=0\r\nsplit_feature=0\r\n"
        "threshold=%s\r\ndecision_type=%d\r\nleft_child=-1\r\nright_child=-2\r\n"
        "leaf_value=-1 1\r\nend of trees\r\n",
        threshold, decision);
    return forest_parse(text);
}

static void lightgbm_keeps_a_value_on_its_threshold_to_the_left(void **state)
{
    g_autoptr(ensemble) exact = stump("1.5", 2), between = stump("0.1", 8);
    assert_true(ensemble_margin(exact, &(float){1.5F}) == -2);
    assert_true(ensemble_margin(exact, &(float){nextafterf(1.5F, 2)}) == 2);
    assert_true(ensemble_margin(exact, &(float){NAN}) == -2);   /* as 0 */
    assert_true(ensemble_margin(between, &(float){0.1F}) == 2); /* the float is above the double */
    assert_true(ensemble_margin(between, &(float){nextafterf(0.1F, 0)}) == -2);
    assert_true(ensemble_margin(between, &(float){0}) == -2);
    assert_true(ensemble_margin(between, &(float){NAN}) == 2);
    assert_null(stump("0.1", 4)); /* zero would go right, against the threshold */
}

static void every_truncation_is_refused(void **state)
{
    g_autofree char *text = forest_text(&(random_source){1}, (forest_shape){3, 4, 2, 4, false});
    g_autoptr(ensemble) model = forest_parse(text);
    g_autoptr(GByteArray) binary = ensemble_to_xgboost(model);
    g_autoptr(ensemble) again = ensemble_parse(bytes_of_array(binary), NULL);
    assert_int_equal(again->nodes->len, model->nodes->len);
    for (size_t size = 0; size + 1 < strlen(text); size++)
        assert_null(ensemble_parse((bytes){(uint8_t *)text, size}, NULL));
    for (size_t size = 0; size < binary->len; size++)
        assert_null(ensemble_parse((bytes){binary->data, size}, NULL));
}

static void a_tree_that_loops_is_refused(void **state)
{
    assert_null(forest_parse("tree\nmax_feature_idx=0\nobjective=binary sigmoid:1\nTree=0\n"
                             "split_feature=0\nthreshold=1\ndecision_type=2\nleft_child=0\n"
                             "right_child=-1\nleaf_value=1 2\nend of trees\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edge_values_take_the_leaves_that_xgboost_gives),
        cmocka_unit_test(contributions_are_those_of_xgboost_and_sum_to_the_margin),
        cmocka_unit_test(a_base_score_in_brackets_is_read),
        cmocka_unit_test(lightgbm_keeps_a_value_on_its_threshold_to_the_left),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(a_tree_that_loops_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
