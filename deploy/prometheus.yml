global:
  scrape_interval: 10s

scrape_configs:
  # A run's figures come from its supervisor, which is on the head.
  - job_name: rayward
    authorization:
      credentials_file: /run/secrets/ray_token
    static_configs:
      - targets: ["head:8080"]
