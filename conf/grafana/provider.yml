# Grafana provisioning, for docker-compose.yml.
apiVersion: 1
providers:
  - name: respool
    options:
      path: /etc/grafana/dashboards
