find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

foreach(module cmocka glib-2.0 jansson libcrypto libcurl libmicrohttpd libnats libprotobuf-c libsodium
               libssl libuv yaml-0.1 zlib)
  string(REGEX REPLACE "^lib|-[0-9.]+$" "" name ${module})
  pkg_check_modules(${name} REQUIRED QUIET IMPORTED_TARGET ${module})
endforeach()

# The serial build by its own path: a threaded one, which Debian's alternatives prefer, starts its
# threads as soon as it is loaded.
find_library(BLAS_LIBRARY openblas PATH_SUFFIXES openblas-serial REQUIRED)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(PAHO_LIBRARY paho-mqtt3as REQUIRED)
find_library(XGBOOST_LIBRARY xgboost REQUIRED)
find_program(PROTOC protoc REQUIRED)
