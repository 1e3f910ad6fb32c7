# respool as a native sidecar (Kubernetes 1.29 or later): it starts before the app and stops after it.
# Replace both images and the upstream, and create the secret. A change to it is picked up without a restart.
#   kubectl create secret generic respool --from-literal=redis-password=PASSWORD
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  # Redis needs room for at most (replicas + maxSurge + pods still terminating) x budget connections.
  replicas: 10
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9380"
    spec:
      # The app's own shutdown, and then drain-timeout.
      terminationGracePeriodSeconds: 60
      containers:
        - name: app
          image: your-app
          env:
            - {name: REDIS_URL, value: "redis://127.0.0.1:6380"}
      initContainers:
        - name: respool
          image: respool:0.1.0
          restartPolicy: Always
          env:
            - {name: RESPOOL_UPSTREAM, value: "redis://respool:@redis:6379"}
            - {name: RESPOOL_UPSTREAM_PASSWORD_FILE, value: /etc/respool/secrets/redis-password}
            - {name: RESPOOL_BUDGET, value: "4"}
            - {name: RESPOOL_LISTEN, value: "127.0.0.1:6380"}
            # Open to the kubelet and Prometheus. Without an admin-token, only health and metrics answer.
            - {name: RESPOOL_ADMIN, value: "0.0.0.0:9380"}
          ports:
            - {name: admin, containerPort: 9380}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          # Takes the pod out of service while Redis is down. Remove it if the app can serve without Redis.
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Not with subPath, which Kubernetes never updates.
            - {name: respool-secrets, mountPath: /etc/respool/secrets, readOnly: true}
            # Netty unpacks its native libraries here.
            - {name: respool-tmp, mountPath: /tmp}
      volumes:
        - name: respool-secrets
          secret: {secretName: respool}
        - name: respool-tmp
          emptyDir: {}
