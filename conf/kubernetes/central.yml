# respool as a central tier: apps connect to respool:6380, with the credentials that they use for Redis.
# Replace the image and the upstream, and create the secret. A change to it is picked up without a restart.
#   kubectl create secret generic respool --from-literal=redis-password=PASSWORD --from-literal=admin-token=TOKEN
apiVersion: v1
kind: ConfigMap
metadata:
  name: respool
data:
  respool.yml: |
    admin-token-file: /etc/respool/secrets/admin-token
    # Long enough for every node to take the pod out of the Service.
    drain-delay: 10s
    pools:
      main:
        listen: 0.0.0.0:6380
        upstream: redis://respool:@redis:6379
        upstream-password-file: /etc/respool/secrets/redis-password
        budget: 8
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: respool
spec:
  # Redis needs room for at most (replicas + maxSurge + pods still draining) x budget connections.
  replicas: 3
  # As long as an old pod may take to drain, so that only one does at a time.
  minReadySeconds: 40
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: respool}
  template:
    metadata:
      labels: {app: respool}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9380"
    spec:
      # Longer than drain-delay plus drain-timeout.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: respool}
      containers:
        - name: respool
          image: respool:0.1.0
          env:
            - {name: RESPOOL_CONFIG, value: /etc/respool/config/respool.yml}
            - {name: RESPOOL_ADMIN, value: "0.0.0.0:9380"}
          ports:
            - {name: admin, containerPort: 9380}
            - {name: redis, containerPort: 6380}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/respool/config, readOnly: true}
            # Not with subPath, which Kubernetes never updates.
            - {name: secrets, mountPath: /etc/respool/secrets, readOnly: true}
            # Netty unpacks its native libraries here.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: respool}
        - name: secrets
          secret: {secretName: respool}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: respool
spec:
  selector: {app: respool}
  ports:
    - {name: redis, port: 6380, targetPort: redis}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: respool
spec:
  maxUnavailable: 1
  # While Redis is down no pod is ready, which must not block a node's maintenance.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: respool}
