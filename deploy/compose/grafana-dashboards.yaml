apiVersion: 1
providers:
  - {name: Ferrule, folder: Ferrule, type: file, options: {path: /etc/grafana/ferrule}}
