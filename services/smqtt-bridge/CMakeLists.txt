ferrule_library(bridge_logic
  SOURCES adaptor.c broker.c cascade.c census.c config.c courier.c downlink.c key_relay.c
  LINK runtime_service sdk_mqtt)
ferrule_program(smqtt-bridge SOURCES main.c LINK bridge_logic)
