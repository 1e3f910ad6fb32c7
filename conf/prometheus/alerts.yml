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
          summary: "{{ $labels.instance }} cannot reach the {{ $labels.role }} of pool {{ $labels.pool }} at {{ $labels.node }}"
          description: "/stats and the log give the cause."

      - alert: RespoolNotReady
        expr: respool_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} is not ready"
          description: "/readyz and /stats give the reason."

      - alert: RespoolLoginRefused
        expr: respool_problem{reason="login_refused"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Redis refuses the login of pool {{ $labels.pool }} on {{ $labels.instance }}"
          description: "Correct the user or password of upstream, and reload."

      - alert: RespoolRedisStalled
        expr: respool_problem{reason=~"stalled|busy"} == 1
        labels: {severity: warning}
        annotations:
          summary: "The Redis of pool {{ $labels.pool }} on {{ $labels.instance }} is {{ $labels.reason }}"
          description: "/stats and the slow list in /views name the request that it is probably running."

      - alert: RespoolRedisStuck
        expr: max without (reason) (respool_problem{reason=~"stalled|busy"}) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The Redis of pool {{ $labels.pool }} on {{ $labels.instance }} has stopped serving"

      - alert: RespoolRedisRefusing
        expr: respool_problem{reason=~"out_of_memory|refusing"} == 1
        labels: {severity: critical}
        annotations:
          summary: "The Redis of pool {{ $labels.pool }} on {{ $labels.instance }} refuses commands: {{ $labels.reason }}"
          description: "/stats gives Redis's error."

      - alert: RespoolShortOfConnections
        expr: respool_problem{reason="no_connection"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} cannot get a connection that it needs"
          description: "Raise Redis's maxclients, or find what fills it with CLIENT LIST on Redis."

      - alert: RespoolAtMaxClients
        expr: respool_problem{reason="max_clients"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} refuses new clients"
          description: "respool_client_name_connections shows who holds the connections."

      - alert: RespoolAtBufferLimit
        expr: respool_problem{reason="buffer_limit"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} has used up its share of buffer-limit"
          description: "It refuses requests or closes clients. Look for an outage of its Redis, or in /views for clients that do not read."

      - alert: RespoolInternalError
        expr: respool_problem{reason="internal_error"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has met a fault of its own"
          description: "Report it, with the stack trace from the log."

      - alert: RespoolCertificateExpiring
        expr: respool_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.setting }} of pool {{ $labels.pool }} on {{ $labels.instance }} expires within a week"

      - alert: RespoolLeftPaused
        expr: respool_state{state="paused"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} is still paused"
          description: "A pause never ends by itself. Check which Redis the pool points at, and POST /resume."

      - alert: RespoolClientsNearLimit
        expr: respool_clients_connected / respool_clients_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} holds {{ $value | humanizePercentage }} of the clients that it may"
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
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} closed clients: {{ $labels.reason }}"

      - alert: RespoolReconnecting
        expr: increase(respool_upstream_reconnects_total[10m]) / respool_upstream_budget > 3
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} keeps losing its connections to Redis"

      - alert: RespoolManyErrors
        expr: rate(respool_errors_total[5m]) / rate(respool_commands_total[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the replies from pool {{ $labels.pool }} on {{ $labels.instance }} are errors"

      - alert: RespoolSlow
        # Blocking commands are slow by design.
        expr: >-
          histogram_quantile(0.99, sum by (instance, pool, le) (
            rate(respool_command_duration_seconds_bucket{command!~"b[lrz].*(pop|move).*|xread.*|wait.*"}[5m])
          )) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 latency of pool {{ $labels.pool }} on {{ $labels.instance }} is {{ $value | humanizeDuration }}"
          description: "/views lists the slow requests."
