set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

add_compile_definitions(_GNU_SOURCE FERRULE_VERSION="${PROJECT_VERSION}")
add_compile_options(-fstack-protector-strong)
add_link_options(LINKER:--as-needed LINKER:-z,relro,-z,now)
include_directories(${PROJECT_SOURCE_DIR} common/sdk/include)

if(FERRULE_SANITIZE)
  set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1 -g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
if(FERRULE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

set(FERRULE_WARNINGS -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes
                     -Wmissing-prototypes -Wvla -Wundef $<$<BOOL:${FERRULE_WERROR}>:-Werror>)
# Clang calls a variable unused when its cleanup is its use, as a lock's is. GCC still checks.
list(APPEND FERRULE_WARNINGS $<$<C_COMPILER_ID:Clang>:-Wno-unused-variable>)
