# Each function takes NAME SOURCES file... [LINK library...].

function(ferrule_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_compile_options(${name} PRIVATE ${FERRULE_WARNINGS})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
endfunction()

function(ferrule_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_compile_options(${name} PRIVATE ${FERRULE_WARNINGS})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
endfunction()

# A cmocka program, built from tests/unit/test_NAME.c and any further sources.
function(ferrule_test name)
  if(NOT BUILD_TESTING)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(test_${name} ${PROJECT_SOURCE_DIR}/tests/unit/test_${name}.c ${arg_SOURCES})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_definitions(test_${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                             SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
  target_link_libraries(test_${name} PRIVATE ${arg_LINK} PkgConfig::cmocka)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# A libFuzzer program, built from tests/fuzz/fuzz_NAME.c. As a test it makes a short, seeded run.
function(ferrule_fuzzer name)
  if(NOT FERRULE_FUZZ)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(fuzz_${name} ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzz_${name}.c ${arg_SOURCES})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LINK})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -runs=20000 -max_total_time=3)
endfunction()

# Writes SYMBOL.c, for a target's SOURCES, which defines `const char SYMBOL[]` as FILE's text.
function(ferrule_embed symbol file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} content HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," content "${content}")
  file(CONFIGURE OUTPUT ${symbol}.c CONTENT "const char ${symbol}[] = {${content}0};\n")
endfunction()
