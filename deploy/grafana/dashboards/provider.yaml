apiVersion: 1
providers:
  - {name: Rayward, type: file, options: {path: /etc/grafana/provisioning/dashboards}}
