pkg_check_modules(coap REQUIRED QUIET IMPORTED_TARGET GLOBAL libcoap-3-openssl)

ferrule_library(sdk_coap
  SOURCES call.c caller.c envelope.c locator.c memo.c node.c node_client.c node_keys.c node_server.c
          node_topics.c packet.c peer.c responder.c station.c watch.c
  LINK sdk_mqtt PkgConfig::coap PkgConfig::crypto)
target_sources(libferrule PRIVATE $<TARGET_OBJECTS:sdk_coap>)
target_link_libraries(libferrule PRIVATE sdk_coap)

ferrule_test(coap_codecs LINK sdk_coap)
ferrule_fuzzer(coap LINK sdk_coap)
if(BUILD_TESTING)
  ferrule_program(example-valve SOURCES ${PROJECT_SOURCE_DIR}/examples/coap/valve.c LINK libferrule)
endif()
