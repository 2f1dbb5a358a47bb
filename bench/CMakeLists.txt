ferrule_library(bench_wire SOURCES wire.c LINK sdk_member)
ferrule_program(bench-keyd SOURCES keyd.c LINK bench_wire keyd_commands)
ferrule_program(bench-pipeline SOURCES pipeline.c LINK bench_wire sdk_mqtt)
ferrule_program(bench-seal SOURCES seal.c LINK libferrule PkgConfig::crypto PkgConfig::sodium)
