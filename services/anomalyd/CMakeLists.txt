add_subdirectory(lab)
add_subdirectory(detect)
add_subdirectory(forward)
add_subdirectory(topics)
add_subdirectory(traffic)
add_subdirectory(sim)

ferrule_library(anomalyd_logic
  SOURCES checkpoint.c config.c incident_store.c lookout.c model_store.c partition.c tenancy.c
  LINK anomaly_detect runtime_service traffic_watch)
ferrule_program(anomalyd SOURCES main.c LINK anomalyd_logic)

ferrule_library(anomalyd_control SOURCES cli/control.c LINK anomalyd_logic)
ferrule_library(anomalyd_alerts SOURCES cli/alert_book.c cli/alerts.c LINK io_report runtime)
