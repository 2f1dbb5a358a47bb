ferrule_library(sdk_member SOURCES member/error.c LINK PkgConfig::glib)
