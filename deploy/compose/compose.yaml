# Ferrule, Prometheus and Grafana on one machine:
#   FERRULE_HOST=gateway.plant.example GRAFANA_PASSWORD=... docker compose up -d
#   docker compose exec ferrule ferrule status
# The three share a network namespace, so the bus and the probes stay on its loopback.
name: ferrule

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  restart: unless-stopped

services:
  ferrule:
    <<: *confined
    build: {context: ../.., target: all}
    hostname: ${FERRULE_HOST:?set it to the name by which devices reach this machine}
    command: [up, --listen, 0.0.0.0]
    stop_grace_period: 60s
    ports:
      - 11888:11888 # MQTT over TLS
      - 11888:11888/udp # CoAP over DTLS
      - 127.0.0.1:3000:3000 # Grafana
    volumes: ["ferrule:/var/lib/ferrule"]
    healthcheck: {test: [CMD, ferrule, status], interval: 30s, start_period: 30s}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    network_mode: service:ferrule
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes: ["../prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    network_mode: service:ferrule
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/ferrule.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/ferrule.yaml:ro
      - ../grafana:/etc/grafana/ferrule:ro
      - grafana:/var/lib/grafana

volumes: {ferrule: {}, prometheus: {}, grafana: {}}
