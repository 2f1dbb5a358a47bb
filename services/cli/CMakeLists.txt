ferrule_library(cli_stack
  SOURCES bus_users.c kubernetes.c site.c site_config.c site_tls.c stack.c supervisor.c
  LINK keyd_commands)
ferrule_library(cli_doctor
  SOURCES doctor.c doctor_broker.c doctor_expiry.c doctor_folder.c doctor_gateway.c doctor_nats.c
          doctor_network.c doctor_services.c
  LINK bridge_logic cli_stack PkgConfig::ssl)
ferrule_program(ferrule
  SOURCES bus_sender.c client.c connection.c demo.c demo_line.c main.c pub.c status.c sub.c up.c
  LINK anomalyd_alerts cli_doctor cli_stack lab_faults)
