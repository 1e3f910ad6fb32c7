package io.respool.server.metrics;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.jvm.JvmGcMetrics;
import io.micrometer.core.instrument.binder.jvm.JvmMemoryMetrics;
import io.micrometer.core.instrument.binder.system.FileDescriptorMetrics;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.respool.stats.Snapshot;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Turns snapshots into Prometheus text. All values of a scrape come from one snapshot, whose labels are bounded, and
 * a series that has left it, such as a node's, leaves the registry too. Confined to one thread.
 */
public final class Metrics {
    public static final String CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8";

    private record Series(String name, Tags tags) {}

    private final PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
    private final Map<Series, Meter> meters = new HashMap<>();
    private final Map<Series, Double> values = new HashMap<>();
    private Snapshot snapshot;

    public Metrics(Snapshot first) {
        snapshot = first;
        registry.config().meterFilter(new MeterFilter() {
            @Override
            public Meter.Id map(Meter.Id id) {
                return id.withName("respool." + id.getName());
            }
        });
        registry.getPrometheusRegistry().register(new Histograms(() -> snapshot));
        new JvmMemoryMetrics().bindTo(registry);
        new JvmGcMetrics().bindTo(registry);
        FunctionCounter.builder("process.cpu.seconds", this, metrics -> cpuSeconds())
                .description("CPU time used, user and system")
                .register(registry);
        new FileDescriptorMetrics().bindTo(registry);
    }

    private static double cpuSeconds() {
        return ProcessHandle.current()
                .info()
                .totalCpuDuration()
                .map(cpu -> (double) cpu.toMillis() / 1000)
                .orElse(0.0);
    }

    public String scrape(Snapshot next) {
        snapshot = next;
        values.clear();
        process(next);
        clients(next.clients());
        commands(next.commands());
        upstream(next.upstream());
        Map.copyOf(meters).forEach((series, meter) -> {
            if (!values.containsKey(series)) {
                meters.remove(series);
                registry.remove(meter);
            }
        });
        return registry.scrape();
    }

    private void process(Snapshot now) {
        gauge("ready", "1 while Redis answers and no drain has begun", now.ready() ? 1 : 0);
        for (String state : List.of("serving", "paused", "draining")) {
            gauge("state", "1 for the state that the proxy is in", now.state().equals(state) ? 1 : 0, "state", state);
        }
        gauge("uptime.seconds", "Time since the start", now.uptimeSeconds());
        gauge("workers", "Event loops that serve clients", now.workers());
        gauge("buffer.bytes", "Bytes held for clients", now.bufferBytes());
        gauge("buffer.limit.bytes", "The buffer-limit setting", now.bufferLimitBytes());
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
        for (Snapshot.Node node : upstream.nodes()) {
            String at = node.address();
            gauge("node.up", "1 while the node answers", node.up() ? 1 : 0, "node", at, "role", node.role());
            gauge("node.peak.connections", "The most connections ever open to the node", node.peak(), "node", at);
            node.connections()
                    .forEach((kind, n) -> gauge(
                            "node.connections", "Open connections by node and kind", n, "node", at, "kind", kind));
        }
    }

    private void gauge(String name, String help, long value, String... tags) {
        meters.computeIfAbsent(
                put(name, value, tags),
                series -> Gauge.builder(name, values, all -> all.getOrDefault(series, Double.NaN))
                        .description(help)
                        .tags(tags)
                        .register(registry));
    }

    private void counter(String name, String help, long value, String... tags) {
        meters.computeIfAbsent(
                put(name, value, tags),
                series -> FunctionCounter.builder(name, values, all -> all.getOrDefault(series, 0.0))
                        .description(help)
                        .tags(tags)
                        .register(registry));
    }

    private Series put(String name, long value, String... tags) {
        Series series = new Series(name, Tags.of(tags));
        values.put(series, (double) value);
        return series;
    }
}
