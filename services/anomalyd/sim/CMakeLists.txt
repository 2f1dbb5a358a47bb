ferrule_library(sim_plan SOURCES covert.c recording.c scenario.c schedule.c
                LINK io_table ml_random runtime traffic_capture)
ferrule_library(sim_run SOURCES client.c figures.c fleet.c live.c offline.c outcome.c tap.c target.c
                LINK io_report sdk_mqtt sim_plan PkgConfig::ssl)
ferrule_program(ferrule-sim SOURCES main.c LINK sim_run)

ferrule_test(sim_target LINK sim_run)
ferrule_fuzzer(scenario LINK sim_plan)
