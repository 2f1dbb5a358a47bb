#include "common/ml/xgboost.h"

#include <math.h>
#include <string.h>

static bool set_number(BoosterHandle handle, const char *name, double value, double fallback)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.10g", value != 0 ? value : fallback);
    return XGBoosterSetParam(handle, name, text) == 0;
}

/* A forest is one round of trees side by side, unshrunk and unpruned. */
static bool configure_forest(BoosterHandle handle, const booster_options *options)
{
    return set_number(handle, "num_parallel_tree", options->forest, 1) &&
           set_number(handle, "colsample_bynode", options->column_share, 1) &&
           XGBoosterSetParam(handle, "colsample_bytree", "1") == 0 &&
           XGBoosterSetParam(handle, "eta", "1") == 0 &&
           XGBoosterSetParam(handle, "lambda", "0.00001") == 0 &&
           XGBoosterSetParam(handle, "min_child_weight", "0.001") == 0;
}

static bool configure(BoosterHandle handle, size_t classes, unsigned threads,
                      const booster_options *options)
{
    bool binary = classes == 2;
    return set_number(handle, "nthread", threads, 1) &&
           XGBoosterSetParam(handle, "tree_method", "hist") == 0 &&
           XGBoosterSetParam(handle, "base_score", "0.5") == 0 &&
           XGBoosterSetParam(handle, "objective", binary ? "binary:logistic" : "multi:softprob") ==
               0 &&
           (binary || set_number(handle, "num_class", (double)classes, 0)) &&
           set_number(handle, "max_depth", options->depth, 6) &&
           set_number(handle, "max_bin", options->bins, 256) &&
           set_number(handle, "eta", options->learning_rate, 0.3) &&
           set_number(handle, "subsample", options->row_share, 1) &&
           set_number(handle, "colsample_bytree", options->column_share, 1) &&
           set_number(handle, "seed", options->seed, 0) &&
           (!binary || set_number(handle, "scale_pos_weight", options->positive_weight, 1)) &&
           (!options->forest || configure_forest(handle, options));
}

static bool make_matrix(const example_set *examples, DMatrixHandle *matrix)
{
    g_autofree float *labels = g_new(float, examples->count);
    for (size_t row = 0; row < examples->count; row++)
        labels[row] = (float)examples->labels[row];
    return XGDMatrixCreateFromMat_omp(examples->rows, examples->count, examples->width, NAN, matrix,
                                      1) == 0 &&
           XGDMatrixSetFloatInfo(*matrix, "label", labels, examples->count) == 0;
}

static bool grow(BoosterHandle handle, DMatrixHandle matrix, const booster_options *options)
{
    unsigned rounds = options->forest ? 1 : options->rounds ? options->rounds : 100;
    for (unsigned round = 0; round < rounds; round++) {
        if (XGBoosterUpdateOneIter(handle, (int)round, matrix) != 0)
            return false;
        if (!training_goes_on(&options->watcher, (round + 1.0) / rounds))
            break;
    }
    return true;
}

bool xgboost_fail(ferrule_error *error, const char *verb)
{
    const char *reason = XGBGetLastError(); /* a stack trace follows its first line */
    return error_set(error, FERRULE_SYSTEM, "XGBoost could not %s: %.*s", verb,
                     (int)strcspn(reason, "\n"), reason);
}

GString *xgboost_grow(xgboost_matrix matrix, size_t classes, unsigned threads,
                      const booster_options *options, ferrule_error *error)
{
    g_auto(xgboost_booster) handle = NULL;
    const char *json;
    bst_ulong size;
    if (XGBoosterCreate(&matrix, 1, &handle) == 0 && configure(handle, classes, threads, options) &&
        grow(handle, matrix, options) &&
        XGBoosterSaveModelToBuffer(handle, "{\"format\": \"json\"}", &size, &json) == 0)
        return g_string_new_len(json, (gssize)size);
    xgboost_fail(error, "train");
    return NULL;
}

booster *booster_train(const example_set *examples, const booster_options *options,
                       ferrule_error *error)
{
    if (examples->count == 0) {
        error_format(error, FERRULE_INVALID, "there are no examples to train on; give more data");
        return NULL;
    }
    g_auto(xgboost_matrix) matrix = NULL;
    if (!make_matrix(examples, &matrix)) {
        xgboost_fail(error, "take the examples");
        return NULL;
    }
    g_autoptr(GString) json = xgboost_grow(matrix, examples->classes, 1, options, error);
    return json ? booster_import(json->str, json->len, error) : NULL;
}
