ferrule_library(io_http SOURCES http.c LINK io_report PkgConfig::curl)
