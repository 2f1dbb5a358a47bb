ferrule_library(runtime_command SOURCES command.c LINK sdk_member PkgConfig::jansson)
