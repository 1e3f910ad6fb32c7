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
        next.pools().forEach((name, figures) -> new PoolMetrics(this, name).report(figures));
        Map.copyOf(meters).forEach((series, meter) -> {
            if (!values.containsKey(series)) {
                meters.remove(series);
                registry.remove(meter);
            }
        });
        return registry.scrape();
    }

    private void process(Snapshot now) {
        gauge("uptime.seconds", "Time since the start", (double) now.uptimeSeconds(), Tags.empty());
        gauge("workers", "Event loops that serve clients", now.workers(), Tags.empty());
        gauge("buffer.bytes", "Bytes held for clients", (double) now.bufferBytes(), Tags.empty());
        gauge("buffer.limit.bytes", "The buffer-limit setting", (double) now.bufferLimitBytes(), Tags.empty());
        counter(
                "internal.errors",
                "Exceptions that only a fault in the proxy explains",
                (double) now.internalErrors(),
                Tags.empty());
    }

    void gauge(String name, String help, double value, Tags tags) {
        meters.computeIfAbsent(
                put(name, value, tags),
                series -> Gauge.builder(name, values, all -> all.getOrDefault(series, Double.NaN))
                        .description(help)
                        .tags(tags)
                        .register(registry));
    }

    void counter(String name, String help, double value, Tags tags) {
        meters.computeIfAbsent(
                put(name, value, tags),
                series -> FunctionCounter.builder(name, values, all -> all.getOrDefault(series, 0.0))
                        .description(help)
                        .tags(tags)
                        .register(registry));
    }

    private Series put(String name, double value, Tags tags) {
        Series series = new Series(name, tags);
        values.put(series, value);
        return series;
    }
}
