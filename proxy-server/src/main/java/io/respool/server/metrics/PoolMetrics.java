package io.respool.server.metrics;

import io.micrometer.core.instrument.Tags;
import io.respool.stats.Health;
import io.respool.stats.Snapshot;
import java.util.List;
import java.util.Map;

/** Names the gauges and counters of one pool, each of which has the label {@code pool}. */
final class PoolMetrics {
    private final Metrics metrics;
    private final Tags pool;

    PoolMetrics(Metrics metrics, String pool) {
        this.metrics = metrics;
        this.pool = Tags.of("pool", pool);
    }

    void report(Snapshot now) {
        health(now);
        clients(now.clients());
        commands(now.commands());
        upstream(now.upstream());
        cache(now.cache());
        groups("user", "user", now.users());
        groups("client.name", "name", now.names());
    }

    private void health(Snapshot now) {
        gauge("ready", "1 while /readyz gives 200 for the pool", now.ready() ? 1 : 0);
        for (String state : List.of("serving", "paused", "draining")) {
            gauge("state", "1 for the state that the pool is in", now.state().equals(state) ? 1 : 0, "state", state);
        }
        for (Health.Reason reason : Health.Reason.values()) {
            gauge(
                    "problem",
                    "1 while the pool has this problem",
                    now.health().has(reason) ? 1 : 0,
                    "reason",
                    reason.label());
        }
        gauge("pool.buffer.bytes", "Bytes held for the pool's clients", now.bufferBytes());
        counter(
                "pool.buffer.overflows",
                "Requests refused, clients closed and caches emptied for buffer-limit",
                now.bufferOverflows());
        now.certificates()
                .forEach((setting, expiry) -> gauge(
                        "certificate.expiry.timestamp.seconds",
                        "When the first certificate in the file expires",
                        expiry,
                        "setting",
                        setting));
    }

    private void clients(Snapshot.Clients clients) {
        gauge("clients.connected", "Connected clients", clients.connected());
        gauge("clients.limit", "The most clients at once", clients.limit());
        clients.byState().forEach((state, n) -> gauge("clients", "Connected clients by state", n, "state", state));
        counter("clients.accepted", "Client connections accepted", clients.accepted());
        clients.closed().forEach((why, n) -> counter("clients.closed", "Client connections ended", n, "reason", why));
        counter("clients.received.bytes", "Bytes read from clients", clients.bytesIn());
        counter("clients.sent.bytes", "Bytes written to clients", clients.bytesOut());
        gauge("watched.keys", "Keys under WATCH", clients.watchedKeys());
        gauge("tracked.keys", "Keys remembered for client-side caching", clients.trackedKeys());
        gauge("subscriptions", "Subscriptions held by clients", clients.subscriptions());
        metrics.gauge(
                "poll.delay.seconds",
                "How late waiters' keys are polled",
                seconds(1000 * clients.pollDelayMillis()),
                pool);
    }

    private void commands(Snapshot.Commands commands) {
        counter("commands", "Commands from clients", commands.total());
        counter("errors", "Error replies to clients", commands.errors());
        counter("coalesced.reads", "Reads answered by another client's identical read", commands.coalesced());
        commands.byName().forEach((name, command) -> {
            counter("command.calls", "Commands from clients, by name", command.calls(), "command", name);
            counter("command.errors", "Error replies, by command", command.errors(), "command", name);
        });
    }

    private void upstream(Snapshot.Upstream upstream) {
        gauge("upstream.budget", "The most connections allowed to one node", upstream.budget());
        gauge("upstream.connections", "Open connections to all nodes", upstream.connections());
        gauge("upstream.peak.connections", "The most connections ever open to one node", upstream.peak());
        gauge("upstream.in.flight.commands", "Commands sent and not yet answered", upstream.inFlight());
        gauge("upstream.waiting.commands", "Commands not yet sent", upstream.waiting());
        counter("upstream.reconnects", "Connections opened to replace lost ones", upstream.reconnects());
        counter("upstream.redirects", "MOVED and ASK replies followed", upstream.redirects());
        upstream.armed().forEach((feature, armed) -> {
            gauge("armed.keys", "Keys that the proxy has in Redis's tracking tables", armed.keys(), "feature", feature);
            counter(
                    "armed.refusals",
                    "Times that a feature had no room for a key there",
                    armed.refused(),
                    "feature",
                    feature);
        });
        for (Snapshot.Node node : upstream.nodes()) {
            String at = node.address();
            gauge("node.up", "1 while the node is connected", node.up() ? 1 : 0, "node", at, "role", node.role());
            gauge("node.peak.connections", "The most connections ever open to the node", node.peak(), "node", at);
            if (node.serverMaxClients() > 0) {
                gauge("node.server.clients", "Redis's own count of its clients", node.serverClients(), "node", at);
                gauge(
                        "node.server.max.clients",
                        "The most clients that Redis takes",
                        node.serverMaxClients(),
                        "node",
                        at);
            }
            node.connections()
                    .forEach((kind, n) -> gauge(
                            "node.connections", "Open connections by node and kind", n, "node", at, "kind", kind));
        }
    }

    private void cache(Snapshot.Cache cache) {
        gauge("cache.on", "1 while reads may be answered from memory", cache.on() ? 1 : 0);
        gauge("cache.bytes", "Bytes in the read cache", cache.bytes());
        counter("cache.hits", "Reads answered from memory", cache.hits());
        counter("cache.misses", "Reads of cached keys that went to Redis", cache.misses());
        counter("cache.invalidations", "Entries dropped because their keys changed", cache.invalidations());
    }

    private void groups(String prefix, String label, Map<String, Snapshot.Use> groups) {
        groups.forEach((name, use) -> {
            Tags tags = pool.and(label, name);
            String by = ", by " + label;
            metrics.gauge(prefix + ".connections", "Connected clients" + by, use.connections(), tags);
            counter(prefix + ".commands", "Commands from clients" + by, use.commands(), label, name);
            counter(prefix + ".errors", "Error replies" + by, use.errors(), label, name);
            counter(prefix + ".received.bytes", "Bytes read from clients" + by, use.bytesIn(), label, name);
            counter(prefix + ".sent.bytes", "Bytes written to clients" + by, use.bytesOut(), label, name);
            metrics.counter(prefix + ".request.seconds", "Time that requests took" + by, seconds(use.micros()), tags);
            metrics.counter(
                    prefix + ".stall.seconds",
                    "Time for which slow requests probably held Redis up" + by,
                    seconds(use.stallMicros()),
                    tags);
        });
    }

    private static double seconds(long micros) {
        return (double) micros / 1e6;
    }

    private void gauge(String name, String help, long value, String... tags) {
        metrics.gauge(name, help, (double) value, pool.and(tags));
    }

    private void counter(String name, String help, long value, String... tags) {
        metrics.counter(name, help, (double) value, pool.and(tags));
    }
}
