# tree-sitter's runtime and its C and C++ grammars, built from their makers' source archives:
# Debian 12 has no grammar, and its runtime is too old for them. pip fetches an archive only if
# FERRULE_ARCHIVES lacks it, so a machine with no network builds once they are copied there.
set(FERRULE_ARCHIVES "$ENV{FERRULE_ARCHIVES}" CACHE PATH "The folder of tree-sitter's archives")
if(NOT FERRULE_ARCHIVES)
  set(FERRULE_ARCHIVES $ENV{HOME}/.cache/ferrule)
endif()
set(unpacked ${PROJECT_BINARY_DIR}/tree-sitter)

function(unpack_archive package version checksum)
  set(archive ${FERRULE_ARCHIVES}/${package}-${version}.tar.gz)
  if(EXISTS ${unpacked}/${package}-${version})
    return()
  endif()
  if(NOT EXISTS ${archive})
    message(STATUS "Fetching ${package} ${version}")
    file(WRITE ${unpacked}/wanted.txt "${package}==${version} --hash=sha256:${checksum}\n")
    execute_process(COMMAND python3 -m pip download --quiet --no-deps --no-binary ${package}
                            --dest ${FERRULE_ARCHIVES} --requirement ${unpacked}/wanted.txt)
  endif()
  if(NOT EXISTS ${archive})
    message(FATAL_ERROR "pip could not fetch ${package} ${version}; put its source archive at "
                        "${archive}, or name its folder in FERRULE_ARCHIVES")
  endif()
  file(SHA256 ${archive} found)
  if(NOT found STREQUAL checksum)
    message(FATAL_ERROR "${archive} has the checksum ${found}, not ${checksum}; delete it")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${unpacked})
endfunction()

unpack_archive(tree-sitter 0.24.0
               abd95af65ca2f4f7eca356343391ed669e764f37748b5352946f00f7fc78e734)
unpack_archive(tree_sitter_c 0.23.4
               9215c7888dd019038f162ea5646178f6e129cd2b49fc506d14becf5e426121d7)
unpack_archive(tree_sitter_cpp 0.23.4
               6a59c4cebb1ad1dc2e8d586cf8a72b39d21b8108b7b139d089719e81a339e41d)

# The grammars' archives leave out the two headers that they include.
set(runtime ${unpacked}/tree-sitter-0.24.0/tree_sitter/core/lib)
file(COPY ${runtime}/src/parser.h ${runtime}/src/alloc.h DESTINATION ${runtime}/include/tree_sitter)

add_library(tree_sitter STATIC ${runtime}/src/lib.c ${unpacked}/tree_sitter_c-0.23.4/src/parser.c
            ${unpacked}/tree_sitter_cpp-0.23.4/src/parser.c
            ${unpacked}/tree_sitter_cpp-0.23.4/src/scanner.c)
target_include_directories(tree_sitter SYSTEM PUBLIC ${runtime}/include PRIVATE ${runtime}/src)
target_compile_options(tree_sitter PRIVATE -w -O2 -g0 -fno-sanitize=all)
target_compile_definitions(tree_sitter PRIVATE NDEBUG)
