ferrule_library(lab_faults SOURCES faults.c features.c LINK ml_random sdk_member)
ferrule_library(lab_model SOURCES context.c encoding.c model.c model_file.c
                LINK lab_faults ml_booster ml_network)
ferrule_library(lab_training SOURCES evaluate.c learners.c search.c train.c windows.c
                LINK lab_model)

ferrule_test(faults LINK lab_faults)
ferrule_test(features LINK lab_faults)
