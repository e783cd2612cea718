# docs/cluster.md has the three commands that start this. Every port is published on loopback alone.
name: rayward

x-ray: &ray
  image: rayward
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  shm_size: 2gb
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to the output of ray get-auth-token --generate}
    RAYWARD_REDIS_PASSWORD: ${RAYWARD_REDIS_PASSWORD:?choose a password}

services:
  head:
    <<: *ray
    command: ray start --head --block --num-cpus 0 --dashboard-host 0.0.0.0 --metrics-export-port 8080
    ports: ["127.0.0.1:8265:8265", "127.0.0.1:8266:8266"]
    volumes: ["runs:/runs"]

  worker:
    <<: *ray
    command: ray start --address head:6379 --block --metrics-export-port 8080
    depends_on: [head]
    restart: on-failure
    deploy: {replicas: 2}

  redis:
    image: redis:7
    command: [sh, -c, 'exec redis-server --appendonly yes --appendfsync always --requirepass "$$PASSWORD"']
    environment:
      PASSWORD: ${RAYWARD_REDIS_PASSWORD:?choose a password}
    volumes: ["labels:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus.yml:/etc/prometheus/prometheus.yml:ro", "metrics:/prometheus"]
    secrets: [ray_token]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes: ["./grafana:/etc/grafana/provisioning:ro"]

secrets:
  ray_token: {environment: RAY_AUTH_TOKEN}

volumes:
  runs:
  labels:
  metrics:
