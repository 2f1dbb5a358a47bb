ferrule_library(bridge_logic
  SOURCES adaptor.c broker.c cascade.c census.c config.c courier.c downlink.c key_relay.c
          gateway/delivery.c gateway/gateway.c gateway/rules.c gateway/session.c
          gateway/socket_stream.c gateway/topic_table.c gateway/uplink.c gateway/upstream.c
  LINK runtime_service sdk_mqtt PkgConfig::ssl)
ferrule_program(smqtt-bridge SOURCES main.c LINK bridge_logic)
