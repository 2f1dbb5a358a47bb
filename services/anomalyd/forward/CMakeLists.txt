ferrule_library(alert_forwarding
  SOURCES bookmark.c destination.c format.c forwarder.c http.c syslog.c
  LINK anomalyd_alerts io_http)
ferrule_program(ferrule-forward SOURCES main.c LINK alert_forwarding)

ferrule_test(forward_format LINK alert_forwarding)
