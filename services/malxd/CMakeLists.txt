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

ferrule_library(malware_explain
  SOURCES explain/asp.c explain/clingo.c explain/gains.c explain/outlook.c explain/profile.c
          explain/search_fewest.c explain/search_reach.c explain/search_smallest.c explain/solver.c
          explain/space.c explain/space_build.c explain/sufficient.c explain/widen.c
  LINK ml_ensemble)
ferrule_library(malware
  SOURCES allow_list.c constraints.c question.c scan.c model/evaluation.c model/model.c
          model/store.c model/training.c
  LINK malware_explain malware_features ml_booster io_http runtime PkgConfig::sodium)

ferrule_program(malxd SOURCES main.c LINK malware job_service)
ferrule_program(ferrule-malware
  SOURCES cli/explain.c cli/features.c cli/inputs.c cli/judges.c cli/main.c cli/model.c
          cli/present.c cli/present_answer.c cli/remote.c cli/scan.c cli/train.c
  LINK malware jobs)

foreach(subject ensemble solver)
  ferrule_test(${subject} SOURCES ${PROJECT_SOURCE_DIR}/tests/unit/forest_rig.c
               LINK malware_explain ml_booster)
endforeach()
ferrule_fuzzer(pe LINK malware_features)
ferrule_fuzzer(ember_json LINK malware_features)
ferrule_fuzzer(ensemble LINK malware_explain)

ferrule_program(bench-explain SOURCES ${PROJECT_SOURCE_DIR}/bench/explain.c LINK malware)
set_target_properties(bench-explain PROPERTIES EXCLUDE_FROM_ALL ON)
