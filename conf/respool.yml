# respool's settings. Use this file with: bin/respool --config conf/respool.yml
#
# Each commented line shows the default, or an example where there is none. Flags and RESPOOL_ variables win over
# this file. SIGHUP or POST /reload applies changes. See docs/configuration.md.

# ---- Addresses ----

# Where Redis is, and the credentials of the proxy's own connections.
upstream: redis://127.0.0.1:6379

# A file that holds the password for Redis. It wins over the URL's. No default.
#upstream-password-file: /etc/respool/secrets/redis-password

# Where clients connect: host:port or unix:PATH. Needs a restart.
listen: 127.0.0.1:6380

# The permissions of Unix listeners, in place of what the umask leaves. Needs a restart. No default.
#socket-mode: 660

# Require a PROXY protocol header, version 1 or 2, from every TCP client. Needs a restart.
#proxy-protocol: false

# ---- The pool ----

# The most connections ever open to one Redis node.
budget: 8

# The part of Redis's maxclients that optional connections leave free.
#headroom: 10%

# How long a request waits for a connection, and a connection for a reply that is due.
#timeout: 30s

# How long a request waits for a connection, in place of timeout. 0s fails at once while Redis is down. No default.
#wait-timeout: 1s

# The most clients at once; lowered to what file descriptors allow.
#max-clients: 100000

# Redis's maxclients, for a server that does not tell it. No default.
#upstream-max-clients: 256

# Redis's proto-max-bulk-len, for a server that does not tell it. No default.
#upstream-max-request: 10mb

# Redis's timeout for idle connections, for a server that does not tell it. No default.
#upstream-idle-timeout: 60s

# ---- What clients are shown ----

# What clients are shown, whatever the upstream is: standalone, cluster or sentinel.
#present-as: standalone

# The address given to cluster and Sentinel clients, in place of the one they connected to. No default.
#advertise: respool.internal:6380

# The name that Sentinel clients ask for, in place of a Sentinel URL's or else mymaster. No default.
#primary-name: mymaster

# ---- Access ----

# Commands to let through that are refused by default, such as debug. No default.
#allow: [debug]

# Commands or subcommands that the proxy refuses. No default.
#deny: [flushall, keys, "script|flush"]

# Give clients that did not authenticate the rights of the user in the upstream URL.
#lend-credentials: false

# Keep a client logged in after its password has changed or expired, as Redis does.
#token-logins: false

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

# What to check of Redis's certificate: full (the chain and the name), ca (the chain) or none.
#upstream-verify: full

# ---- Sentinel, Cluster and reads ----

# The user for the sentinels themselves.
#sentinel-user: default

# The password for the sentinels themselves. No default.
#sentinel-password: "the sentinels' password"

# Send every client's reads to replicas, which may be stale. For Sentinel and Cluster.
#replica-reads: false

# Send identical reads that wait in one unsent batch to Redis once.
#coalesce-reads: true

# Keys whose reads the proxy may answer from memory. No default.
#cache-keys: ["config:*", "flags:*"]

# The most bytes of cached answers. They count within buffer-limit.
#cache-size: 64mb

# How old a cached answer may be. At zero it is never stale.
#cache-staleness: 0s

# ---- Limits ----

# The most bytes held for one client's unfinished command or open transaction.
#client-input-limit: 1gb

# Close a client with this many bytes of unread replies, not counting its largest.
#client-output-limit: 256mb

# Close a subscriber with this many bytes unread, or a quarter of them for 60 seconds.
#subscriber-output-limit: 32mb

# The most channels and patterns per client.
#max-subscriptions: 1000000

# The most watched keys per client.
#max-watched-keys: 100000

# The most keys remembered for client-side caching. Past it, the oldest are invalidated.
#max-tracked-keys: 1000000

# The most clients per user; 0 lets none in. The user * stands for each one not named. No default.
#user-max-clients: {reports: 100, "*": 5000}

# The most commands per second per user; faster clients are slowed. The user * stands for each one not named. No
# default.
#user-max-rate: {reports: 2000}

# Close clients idle this long, unless they are blocked or subscribed.
#idle-timeout: off

# Probe a client that has been silent this long, and close it if its host is gone.
#tcp-keepalive: 300s

# Requests slower than this are listed in the admin view.
#slow-threshold: 50ms

# ---- The process ----

# Where the admin HTTP endpoint listens. Needs a restart.
#admin: 127.0.0.1:9380

# The bearer token for everything on the admin port but health and metrics. No default.
#admin-token: "a long random string"

# A file that holds the admin token. It wins over admin-token. No default.
#admin-token-file: /etc/respool/secrets/admin-token

# Event loops that serve clients. Auto is half the cores, at most 4 and at most budget - 3. Needs a restart.
#workers: auto

# The most bytes held for all clients together. Past it, clients are closed in the pools that hold more than an equal share.
# Auto is a third of the spare heap, at most 2gb.
#buffer-limit: auto

# The longest that a busy event loop gathers requests before handling them together. Auto waits only while they queue
# anyway.
#batch-delay: auto

# Let a second process listen on the same ports, for a restart that refuses no client. Needs a restart.
#reuse-port: false

# How long a drain goes on accepting and serving after /readyz turns 503.
#drain-delay: 0s

# How long a drain waits for requests in flight.
#drain-timeout: 25s

# The socket implementation: auto, epoll, io_uring or nio. Auto is epoll where it loads, else nio. Needs a restart.
#transport: auto

# How much to write to standard error: error, warn, info or debug. Needs a restart.
#log-level: info

# How to write the log: text, or json for one object a line. Needs a restart.
#log-format: text

# ---- Several pools ----

# Each pool has its own Redis and ports, and takes what it does not set from above.
# pools:
#   cache:
#     listen: 127.0.0.1:6380
#     upstream: redis+cluster://cache-0:6379
#   sessions:
#     listen: 127.0.0.1:6381
#     upstream: redis://sessions:6379/5
#     budget: 4
