/* What Ferrule's uses of the XGBoost library share. */
#ifndef ML_XGBOOST_H
#define ML_XGBOOST_H

#include <xgboost/c_api.h>

#include "common/ml/booster.h"

typedef DMatrixHandle xgboost_matrix;
typedef BoosterHandle xgboost_booster;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(xgboost_matrix, XGDMatrixFree, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(xgboost_booster, XGBoosterFree, NULL)

/* Says "XGBoost could not VERB: " and its last error. Always false. */
bool xgboost_fail(ferrule_error *error, const char *verb);

/* Trains on a labelled matrix, and returns the model as JSON. */
MUST_CHECK GString *xgboost_grow(xgboost_matrix matrix, size_t classes, unsigned threads,
                                 const booster_options *options, ferrule_error *error);

#endif
