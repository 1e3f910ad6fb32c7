# respool's settings. Use this file with: bin/respool --config conf/respool.yml
#
# Each commented line shows the default, or an example where there is none. Flags and RESPOOL_ variables win over
# this file. SIGHUP or POST /reload applies changes. See docs/configuration.md.

# ---- Addresses ----

# Where Redis is, and the credentials of the proxy's own connections.
upstream: redis://127.0.0.1:6379

# Where clients connect: host:port or unix:PATH. Needs a restart.
listen: 127.0.0.1:6380

# Where the admin HTTP endpoint listens. Needs a restart.
#admin: 127.0.0.1:9380

# The bearer token for everything on the admin port but health and metrics. No default.
#admin-token: "a long random string"

# ---- The pool ----

# The most connections ever open to one Redis node.
budget: 8

# Event loops that serve clients. Auto is half the cores, at most 4 and at most budget - 3. Needs a restart.
#workers: auto

# How long a request waits for a connection, and a connection for a reply that is due.
#timeout: 30s

# The most clients at once; lowered to what file descriptors allow.
#max-clients: 100000

# ---- Access ----

# Commands to let through that are refused by default, such as debug. No default.
#allow: [debug]

# Give clients that did not authenticate the rights of the user in the upstream URL.
#lend-credentials: false

# Refuse clients from other hosts while they would need no password.
#protected-mode: true

# ---- TLS ----

# The PEM certificate chain for clients. Turns TLS on for every TCP listener. No default.
#tls-cert: /etc/respool/tls/cert.pem

# The PEM private key of tls-cert. No default.
#tls-key: /etc/respool/tls/key.pem

# Require a client certificate signed by one of these PEM authorities. No default.
#tls-client-ca: /etc/respool/tls/clients-ca.pem

# The PEM authorities that sign Redis's certificate, in place of the JDK's. No default.
#upstream-ca: /etc/respool/tls/redis-ca.pem

# The PEM certificate chain to present to Redis. No default.
#upstream-cert: /etc/respool/tls/upstream-cert.pem

# The PEM private key of upstream-cert. No default.
#upstream-key: /etc/respool/tls/upstream-key.pem

# The name to send by SNI and expect in Redis's certificate, in place of each node's host. No default.
#upstream-server-name: redis.internal

# ---- Sentinel, Cluster and reads ----

# The user for the sentinels themselves.
#sentinel-user: default

# The password for the sentinels themselves. No default.
#sentinel-password: "the sentinels' password"

# Send every client's reads to replicas, which may be stale. For Sentinel and Cluster.
#replica-reads: false

# The longest that a busy worker gathers requests and replies before handling them together.
#batch-delay: 500us

# Send identical reads that wait in one unsent batch to Redis once.
#coalesce-reads: true

# ---- Limits ----

# The most bytes held for one client's unfinished command or open transaction.
#client-input-limit: 1gb

# Close a client with this many bytes of unread replies, not counting its largest.
#client-output-limit: 256mb

# Close a subscriber with this many bytes unread, or a quarter of them for 60 seconds.
#subscriber-output-limit: 32mb

# The most bytes held for all clients together. Past it, those that hold most are closed.
#buffer-limit: 2gb

# The most channels and patterns per client.
#max-subscriptions: 1000000

# The most watched keys per client.
#max-watched-keys: 100000

# The most keys remembered for client-side caching. Past it, the oldest are invalidated.
#max-tracked-keys: 1000000

# The most clients per user. The user * stands for each one not named. No default.
#user-max-clients: {reports: 100, "*": 5000}

# The most commands per second per user; faster clients are slowed. The user * stands for each one not named. No
# default.
#user-max-rate: {reports: 2000}

# Close clients idle this long, unless they are blocked or subscribed.
#idle-timeout: off

# ---- The process ----

# How long a drain waits for requests in flight.
#drain-timeout: 25s

# Requests slower than this are listed in the admin view.
#slow-threshold: 50ms

# Require a PROXY protocol header, version 1 or 2, from every TCP client. Needs a restart.
#proxy-protocol: false

# The socket implementation: auto, epoll, io_uring or nio. Auto is epoll where it loads, else nio. Needs a restart.
#transport: auto

# How much to write to standard error: error, warn, info or debug. Needs a restart.
#log-level: info
