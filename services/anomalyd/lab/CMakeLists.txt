ferrule_library(lab_faults SOURCES cells.c faults.c features.c LINK ml_random sdk_member)

# What a service needs to run a model. A program that links no more does not load libxgboost.
ferrule_library(lab_model SOURCES context.c encoding.c model.c model_file.c
                LINK lab_faults ml_booster ml_network)

ferrule_library(lab_training SOURCES evaluate.c learners.c search.c sheet.c train.c windows.c
                LINK lab_model)

ferrule_library(lab_commands
  SOURCES command_compare.c command_eval.c command_inject.c command_train.c options.c present.c
          present_json.c sensors.c study.c study_output.c
  LINK lab_training anomaly_detect io_report io_table)

ferrule_test(faults LINK lab_faults)
ferrule_test(features LINK lab_faults)
ferrule_test(context LINK lab_model)
ferrule_test(sheet LINK lab_training)
foreach(module lab_model train windows)
  ferrule_test(${module} SOURCES ${PROJECT_SOURCE_DIR}/tests/unit/lab_rig.c LINK lab_training)
endforeach()
ferrule_fuzzer(lab_model SOURCES ${PROJECT_SOURCE_DIR}/tests/unit/lab_rig.c LINK lab_model)
