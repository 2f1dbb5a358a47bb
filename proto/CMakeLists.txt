file(GLOB schemas RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ferrule/v1/*.proto)
list(TRANSFORM schemas REPLACE "proto$" "pb-c.c" OUTPUT_VARIABLE sources)
list(TRANSFORM schemas REPLACE "proto$" "pb-c.h" OUTPUT_VARIABLE headers)

add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --c_out=${CMAKE_CURRENT_BINARY_DIR} ${schemas}
  DEPENDS ${schemas})

add_library(proto STATIC ${sources})
target_include_directories(proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(proto PUBLIC PkgConfig::protobuf-c)
