cmake_minimum_required(VERSION 3.25)
project(ferrule VERSION 0.1.0 LANGUAGES C)

option(FERRULE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FERRULE_FUZZ "Build the libFuzzer targets (needs clang and FERRULE_SANITIZE)" OFF)
option(FERRULE_WERROR "Treat warnings in the product's source as errors" OFF)

include(CTest)
include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(common/sdk)
add_subdirectory(common/runtime)
add_subdirectory(common/io)
add_subdirectory(common/ml)
add_subdirectory(services/anomalyd)
