# A Redis that allows 16 clients, with respool as its sidecar. Every port is published on loopback only.
#   docker compose up                          redis-cli -p 6380 -a respool, and http://127.0.0.1:9380 (password: respool)
#   docker compose --profile load up           adds 2,000 busy clients
#   docker compose --profile monitoring up     adds Prometheus on port 9090 and Grafana on port 3000
# Set REDIS_PASSWORD and ADMIN_TOKEN for anything but a trial.
services:
  respool:
    build: .
    image: respool:0.1.0
    environment:
      RESPOOL_UPSTREAM: "redis://:${REDIS_PASSWORD:-respool}@127.0.0.1:6379"
      RESPOOL_ADMIN_TOKEN: "${ADMIN_TOKEN:-respool}"
      RESPOOL_BUDGET: "8"
    ports:
      - "127.0.0.1:6380:6380"
      - "127.0.0.1:9380:9380"
    ulimits:
      nofile: 65536
    # Longer than drain-timeout.
    stop_grace_period: 30s

  redis:
    image: redis:7.2-alpine
    # Redis lives on the proxy's loopback, so nothing can reach it but the proxy, and it can restart during a pause.
    network_mode: "service:respool"
    # Subscribers share a connection, so the limit on each is the proxy's subscriber-output-limit and not Redis's own.
    command: ["redis-server", "--bind", "127.0.0.1", "--maxclients", "16", "--requirepass", "${REDIS_PASSWORD:-respool}",
              "--client-output-buffer-limit", "pubsub", "0", "0", "0"]

  load:
    profiles: [load]
    image: redis:7.2-alpine
    command: ["redis-benchmark", "-h", "respool", "-p", "6380", "-a", "${REDIS_PASSWORD:-respool}",
              "-c", "2000", "-n", "1000000", "-r", "10000", "-t", "set,get,incr", "-q", "-l"]
    ulimits:
      nofile: 65536
    depends_on:
      respool: {condition: service_healthy}
      redis: {condition: service_started}

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v2.53.0
    volumes:
      - ./conf/prometheus:/etc/prometheus:ro
    ports:
      - "127.0.0.1:9090:9090"

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:11.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/respool.json
    volumes:
      - ./conf/grafana/datasource.yml:/etc/grafana/provisioning/datasources/respool.yml:ro
      - ./conf/grafana/provider.yml:/etc/grafana/provisioning/dashboards/respool.yml:ro
      - ./conf/grafana/respool.json:/etc/grafana/dashboards/respool.json:ro
    ports:
      - "127.0.0.1:3000:3000"
