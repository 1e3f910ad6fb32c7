groups:
  - name: respool
    rules:
      - alert: RespoolDown
        expr: up{job="respool"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"

      - alert: RespoolRedisNodeDown
        expr: respool_node_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the {{ $labels.role }} at {{ $labels.node }}"
          description: "/stats and the log give the cause."

      - alert: RespoolNotReady
        expr: respool_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready"
          description: "Redis does not answer, or no primary has been found."

      - alert: RespoolLeftPaused
        expr: respool_state{state="paused"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is still paused"
          description: "POST /resume ends the pause."

      - alert: RespoolClientsNearLimit
        expr: respool_clients_connected / respool_clients_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value | humanizePercentage }} of the clients that it may"
          description: "Raise max-clients, or the limit on open files."

      - alert: RespoolBuffersNearLimit
        expr: respool_buffer_bytes / respool_buffer_limit_bytes > 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of buffer-limit"
          description: "At the limit, the clients that hold most are closed. /views lists each client's buffers."

      - alert: RespoolClosingClients
        expr: increase(respool_clients_closed_total{reason=~".*max_clients|.*_limit|upstream_lost|internal_error"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} closed clients: {{ $labels.reason }}"

      - alert: RespoolReconnecting
        expr: increase(respool_upstream_reconnects_total[10m]) / respool_upstream_budget > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its connections to Redis"

      - alert: RespoolManyErrors
        expr: rate(respool_errors_total[5m]) / rate(respool_commands_total[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the replies from {{ $labels.instance }} are errors"

      - alert: RespoolSlow
        # Blocking commands are slow by design.
        expr: >-
          histogram_quantile(0.99, sum by (instance, le) (
            rate(respool_command_duration_seconds_bucket{command!~"b[lrz].*(pop|move).*|xread.*|wait.*"}[5m])
          )) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 latency of {{ $labels.instance }} is {{ $value | humanizeDuration }}"
          description: "/views lists the slow requests."
