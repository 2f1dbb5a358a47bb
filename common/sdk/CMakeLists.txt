set(core core/burst.c core/frame.c core/grant.c core/grant_use.c core/join.c core/key_tree.c
         core/mqtt_packet.c core/reason.c core/replay.c core/sframe.c core/statement.c core/topic.c
         crypto/asymmetric.c crypto/symmetric.c crypto/system.c)
set(member member/certificate.c member/error.c member/exchange.c member/file.c member/identity.c
           member/json.c member/keychain.c member/ledger.c member/member.c member/receiver.c
           member/renewal.c member/sender.c member/wrap.c)

# Ferrule's own programs link these, and may use their internal headers.
ferrule_library(sdk_core SOURCES ${core} LINK PkgConfig::crypto PkgConfig::sodium)
ferrule_library(sdk_member SOURCES ${member}
                LINK sdk_core PkgConfig::glib PkgConfig::jansson Threads::Threads)
ferrule_library(sdk_mqtt SOURCES mqtt/client.c mqtt/endpoint.c mqtt/link.c mqtt/link_paho.c
                                 mqtt/link_sn.c mqtt/link_thread.c mqttsn/client.c mqttsn/packet.c
                                 mqttsn/reliable.c
                LINK sdk_member ${PAHO_LIBRARY})

# A small frame spends a tenth of its time in calls between these files.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT FERRULE_SANITIZE)
  target_compile_options(sdk_core PRIVATE -flto -ffat-lto-objects)
  target_compile_options(sdk_member PRIVATE -flto -ffat-lto-objects)
  target_link_options(sdk_core INTERFACE $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>,-flto=auto,-fno-lto>)
endif()

# Everyone else links this, which exports only what include/ declares.
add_library(libferrule SHARED $<TARGET_OBJECTS:sdk_core> $<TARGET_OBJECTS:sdk_member>
                              $<TARGET_OBJECTS:sdk_mqtt>)
target_link_libraries(libferrule PRIVATE sdk_mqtt)
set_target_properties(libferrule PROPERTIES OUTPUT_NAME ferrule VERSION ${PROJECT_VERSION}
                                            SOVERSION 0 LINKER_LANGUAGE C)

foreach(module frame join key_tree mqtt_packet protocol_vectors replay sframe topic)
  ferrule_test(${module} LINK sdk_member)
endforeach()
ferrule_fuzzer(mqtt_packet LINK sdk_member)
add_subdirectory(mqttsn)
add_subdirectory(device)
