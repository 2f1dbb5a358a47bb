ferrule_library(weakness_model
  SOURCES calibration.c key_table.c linear.c linear_train.c model.c predict.c sequence.c words.c
  LINK ml_network ml_word_vectors PkgConfig::jansson)
# Lets the loops over classes vectorise, which GCC gives up once it has jammed two of them together.
target_compile_options(weakness_model PRIVATE -O3 -fno-math-errno -fno-trapping-math
                       $<$<C_COMPILER_ID:GNU>:-fno-loop-unroll-and-jam>)
ferrule_library(weakness_train SOURCES classes.c corpus.c scorecard.c syllabus.c train.c
                LINK weakness_model data_store)
ferrule_program(ferrule-weakness
  SOURCES command_eval.c command_predict.c command_train.c main.c options.c
  LINK weakness_train data_feed runtime)

ferrule_fuzzer(weakness_model LINK weakness_train)
