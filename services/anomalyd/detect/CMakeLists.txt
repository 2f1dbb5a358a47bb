ferrule_library(anomaly_shape SOURCES profile.c shape.c LINK lab_faults m)

# The detector's trees are trained on generated signals at every build, in a few seconds.
ferrule_program(train-trees SOURCES train/main.c train/signals.c LINK anomaly_shape ml_booster)
set_target_properties(train-trees PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT trees.c COMMAND train-trees trees.c DEPENDS train-trees
                   COMMENT "Training the default detector")

add_custom_command(
  OUTPUT sparkplug.pb-c.c sparkplug.pb-c.h
  COMMAND ${PROTOC} --c_out=. --proto_path=${CMAKE_CURRENT_SOURCE_DIR} sparkplug.proto
  DEPENDS sparkplug.proto)
add_library(sparkplug_proto STATIC sparkplug.pb-c.c)
target_include_directories(sparkplug_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sparkplug_proto PUBLIC PkgConfig::protobuf-c)

ferrule_library(anomaly_payload SOURCES payload.c payload_json.c payload_senml.c sparkplug.c
                LINK io_table sparkplug_proto PkgConfig::jansson)

ferrule_library(anomaly_codec SOURCES codec.c LINK PkgConfig::glib)
ferrule_library(anomaly_detect
  SOURCES cause.c device.c displacement.c engine.c episode.c habits.c incidents.c level.c
          monitor.c monitor_model.c monitor_room.c monitor_state.c novelty.c pace.c relation.c
          series.c trees.c
  LINK anomaly_codec anomaly_payload anomaly_shape lab_model)

ferrule_program(ferrule-anomaly SOURCES main.c scan.c scan_output.c scan_table.c
                LINK anomaly_detect anomalyd_control io_report lab_commands runtime_command)
ferrule_program(bench-anomaly SOURCES ${PROJECT_SOURCE_DIR}/bench/anomaly.c LINK anomaly_detect)

ferrule_test(codec LINK anomaly_detect)
ferrule_test(payload LINK anomaly_payload)
foreach(module habits monitor monitor_state pace relation series sparkplug)
  ferrule_test(${module} SOURCES ${PROJECT_SOURCE_DIR}/tests/unit/monitor_rig.c LINK anomaly_detect)
endforeach()
ferrule_fuzzer(payload LINK anomaly_detect)
ferrule_fuzzer(monitor_state LINK anomaly_detect)
