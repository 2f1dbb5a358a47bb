pkg_check_modules(pcap REQUIRED QUIET IMPORTED_TARGET libpcap)

ferrule_library(traffic_watch
  SOURCES atlas.c backlog.c channels.c counterfeits.c finding.c floods.c meter.c rhythm.c tally.c
          watch.c watch_state.c
  LINK anomaly_codec sdk_member topic_names m)
ferrule_library(traffic_capture
  SOURCES capture/capture.c capture/conversation.c capture/publications.c capture/reassembly.c
          capture/segment.c
  LINK runtime_command PkgConfig::pcap)
ferrule_program(ferrule-traffic SOURCES list.c main.c scan.c
                LINK io_report runtime traffic_capture traffic_watch)

ferrule_test(conversation LINK ml_random traffic_capture)
ferrule_test(traffic_watch LINK ml_random traffic_watch)
ferrule_fuzzer(capture LINK traffic_capture)
ferrule_fuzzer(traffic_state LINK traffic_watch)
