ferrule_library(attack_classes SOURCES classes.c)
ferrule_library(attack_model SOURCES devices.c model.c predictor.c trial.c
                LINK attack_classes data_store ml_booster PkgConfig::zlib)
ferrule_program(ferrule-attack
  SOURCES command_eval.c command_predict.c command_rank.c command_train.c main.c options.c
  LINK attack_model data_feed)

ferrule_fuzzer(attack LINK attack_model)
