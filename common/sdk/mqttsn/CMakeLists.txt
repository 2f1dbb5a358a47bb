ferrule_test(mqttsn LINK sdk_mqtt)
ferrule_fuzzer(mqttsn LINK sdk_mqtt)
