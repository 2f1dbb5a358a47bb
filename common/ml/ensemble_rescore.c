#include "common/ml/ensemble.h"
#include "common/ml/xgboost.h"

/* Parameters wait until a booster is configured, which loading a model does not do and counting its
 * rounds does. Without that it loads on every core, and the threads then spin. */
static bool keep_to_one_thread(xgboost_booster handle, size_t width)
{
    g_autofree char *features = g_strdup_printf("%zu", width);
    return XGBoosterSetParam(handle, "nthread", "1") == 0 &&
           XGBoosterSetParam(handle, "num_feature", features) == 0 &&
           XGBoosterBoostedRounds(handle, &(int){0}) == 0;
}

bool ensemble_rescore(const ensemble *model, const float *rows, size_t count, double *margins,
                      ferrule_error *error)
{
    enum { AS_MARGINS = 1 };
    g_autoptr(GByteArray) saved = ensemble_to_xgboost(model);
    g_auto(xgboost_matrix) matrix = NULL;
    g_auto(xgboost_booster) handle = NULL;
    const float *answers;
    bst_ulong answered;
    if (XGBoosterCreate(NULL, 0, &handle) != 0 || !keep_to_one_thread(handle, model->width) ||
        XGBoosterLoadModelFromBuffer(handle, saved->data, saved->len) != 0 ||
        XGDMatrixCreateFromMat_omp(rows, count, model->width, NAN, &matrix, 1) != 0 ||
        XGBoosterPredict(handle, matrix, AS_MARGINS, 0, 0, &answered, &answers) != 0)
        return xgboost_fail(error, "score the model");
    for (size_t index = 0; index < count; index++)
        margins[index] = index < answered ? model->base + answers[index] : NAN;
    return true;
}
