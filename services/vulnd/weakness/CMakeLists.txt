ferrule_library(weakness_model
  SOURCES calibration.c key_table.c linear.c linear_train.c model.c predict.c sequence.c words.c
  LINK ml_network ml_word_vectors PkgConfig::jansson)
target_compile_options(weakness_model PRIVATE -O3 -fno-math-errno -fno-trapping-math)
ferrule_library(weakness_train SOURCES classes.c corpus.c scorecard.c syllabus.c train.c
                LINK weakness_model data_store)
ferrule_program(ferrule-weakness
  SOURCES command_eval.c command_predict.c command_train.c main.c options.c
  LINK weakness_train data_feed runtime)
