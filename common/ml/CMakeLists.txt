ferrule_library(ml_random SOURCES random.c LINK m)
ferrule_library(ml_base SOURCES confusion.c friedman.c multilabel.c softmax.c stored.c
                LINK ml_random sdk_member)
ferrule_library(ml_ensemble SOURCES ensemble.c ensemble_export.c ensemble_lightgbm.c
                ensemble_shapley.c ensemble_xgboost.c ubjson.c LINK ml_base PkgConfig::jansson)
ferrule_library(ml_booster SOURCES booster.c booster_import.c booster_train.c ensemble_rescore.c
                LINK ml_ensemble ${XGBOOST_LIBRARY})
ferrule_library(ml_network SOURCES layer.c layer_convolution.c layer_lstm.c layer_pool.c network.c
                network_train.c optimiser.c bilstm.c bilstm_train.c LINK ml_base ${BLAS_LIBRARY})
# Lets the loops over activations vectorise; results stay the same.
target_compile_options(ml_network PRIVATE -O3 -fno-math-errno -fno-trapping-math)

add_subdirectory(text)

ferrule_test(random LINK ml_random)
ferrule_test(confusion LINK ml_base)
ferrule_test(multilabel LINK ml_base)
ferrule_test(booster LINK ml_booster)
ferrule_test(network LINK ml_network)
ferrule_test(bilstm LINK ml_network)
