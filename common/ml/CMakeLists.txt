ferrule_library(ml_random SOURCES random.c LINK m)
ferrule_library(ml_base SOURCES softmax.c stored.c LINK ml_random sdk_member)
ferrule_library(ml_booster SOURCES booster.c booster_import.c booster_train.c
                LINK ml_base PkgConfig::jansson ${XGBOOST_LIBRARY})

ferrule_test(random LINK ml_random)
ferrule_test(booster LINK ml_booster)
