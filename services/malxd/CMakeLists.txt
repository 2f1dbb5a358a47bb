ferrule_library(malware_pe
  SOURCES pe/exceptions.c pe/exports.c pe/imports.c pe/ordinal.c pe/pe.c pe/reader.c
          pe/relocations.c pe/resources.c pe/sections.c pe/signature.c pe/version.c pe/warning.c
  LINK PkgConfig::glib PkgConfig::crypto)
ferrule_library(malware_features
  SOURCES features/catalogue.c features/census.c features/dataset.c features/fields.c
          features/from_file.c features/from_json.c features/from_json2.c features/parts.c
          features/patterns.c features/raw.c features/schema.c features/strings.c
  LINK malware_pe io_table PkgConfig::jansson PkgConfig::zlib m)
if(NOT FERRULE_SANITIZE)
  set_source_files_properties(features/census.c features/strings.c PROPERTIES COMPILE_OPTIONS -O3)
endif()

ferrule_fuzzer(pe LINK malware_features)
