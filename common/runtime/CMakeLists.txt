ferrule_library(runtime_command SOURCES command.c printer.c times.c LINK io_cell sdk_member)
ferrule_library(runtime
  SOURCES admin.c bus.c bus_member.c config.c config_export.c follower.c incidents.c key_line.c
          log.c loop.c mailbox.c message.c metrics.c refusals.c stream.c survey.c telemetry.c
          timer.c
  LINK runtime_command proto PkgConfig::nats PkgConfig::uv PkgConfig::yaml PkgConfig::zlib)
ferrule_library(runtime_service
  SOURCES probes.c pump.c relay.c service.c service_config.c spool.c witness.c
  LINK runtime PkgConfig::microhttpd)

add_subdirectory(jobs)

foreach(subject mailbox config runtime spool)
  ferrule_test(${subject} LINK runtime_service)
endforeach()
ferrule_fuzzer(config LINK runtime)
ferrule_fuzzer(spool LINK runtime_service)
