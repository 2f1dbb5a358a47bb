ferrule_program(example-bus-client SOURCES client.c ferrule_bus.c
                LINK proto PkgConfig::glib PkgConfig::jansson PkgConfig::nats PkgConfig::sodium)
