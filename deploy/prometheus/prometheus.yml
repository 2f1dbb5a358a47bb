# For `ferrule up` on its default ports. Each job is named after its service.
global:
  scrape_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - {job_name: keyd, static_configs: [{targets: ["127.0.0.1:11885"]}]}
  - {job_name: smqtt-bridge, static_configs: [{targets: ["127.0.0.1:11886"]}]}
  - {job_name: anomalyd, static_configs: [{targets: ["127.0.0.1:11887"]}]}
  - {job_name: coap-edge, static_configs: [{targets: ["127.0.0.1:11890"]}]}
  - {job_name: vulnd, static_configs: [{targets: ["127.0.0.1:11891"]}]}
  - {job_name: malxd, static_configs: [{targets: ["127.0.0.1:11892"]}]}
