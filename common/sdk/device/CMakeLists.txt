# firmware/ builds this for a microcontroller. Here it is built to be checked and fuzzed.
ferrule_library(sdk_device
  SOURCES device.c exchange.c inbox.c link.c over_mqtt.c over_mqttsn.c reply.c seal.c store.c
          ../mqttsn/client.c ../mqttsn/packet.c ../mqttsn/reliable.c
  LINK sdk_core)
target_compile_definitions(sdk_device PUBLIC MQTTSN_RECENT=8)
set_target_properties(sdk_device PROPERTIES EXCLUDE_FROM_ALL ON)
ferrule_test(device_store LINK sdk_device)
ferrule_fuzzer(device LINK sdk_device)
