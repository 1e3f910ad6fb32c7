package io.respool.server.metrics;

import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.snapshots.ClassicHistogramBuckets;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot.HistogramDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import io.respool.stats.Snapshot;
import java.util.function.LongPredicate;
import java.util.function.Supplier;

/** Hands the proxy's finished buckets to Micrometer's Prometheus registry; a Micrometer meter takes only samples. */
final class Histograms implements MultiCollector {
    private static final double MICROS_PER_SECOND = 1e6;

    private final Supplier<Snapshot> current;

    Histograms(Supplier<Snapshot> current) {
        this.current = current;
    }

    @Override
    public MetricSnapshots collect() {
        HistogramSnapshot.Builder latency = HistogramSnapshot.builder()
                .name("respool_command_duration_seconds")
                .help("Time from reading a command to Redis's reply, sampled once per read");
        HistogramSnapshot.Builder batches = HistogramSnapshot.builder()
                .name("respool_upstream_batch_commands")
                .help("Commands per write to Redis");
        current.get().pools().forEach((pool, figures) -> {
            Labels labels = Labels.of("pool", pool);
            batches.dataPoint(point(figures.upstream().batchCommands(), 1, bound -> true, labels));
            figures.commands()
                    .byName()
                    .forEach((name, command) -> latency.dataPoint(point(
                            command.latencyMicros(),
                            MICROS_PER_SECOND,
                            Histograms::isPublished,
                            labels.add("command", name))));
        });
        return MetricSnapshots.of(latency.build(), batches.build());
    }

    /** Each bucket is a series for every command, so only 1, 2.5 and 5 times a power of ten are, up to a minute. */
    private static boolean isPublished(long micros) {
        return micros <= 60 * MICROS_PER_SECOND && Long.toString(micros).matches("(1|25|5)0*");
    }

    private static HistogramDataPointSnapshot point(
            Snapshot.Histogram histogram, double divisor, LongPredicate published, Labels labels) {
        ClassicHistogramBuckets.Builder buckets = ClassicHistogramBuckets.builder();
        long count = 0;
        for (int i = 0; i < histogram.bounds().size(); i++) {
            long bound = histogram.bounds().get(i);
            count += histogram.counts().get(i);
            if (published.test(bound)) {
                buckets.bucket((double) bound / divisor, count);
                count = 0;
            }
        }
        buckets.bucket(
                Double.POSITIVE_INFINITY,
                count + histogram.counts().get(histogram.bounds().size()));
        return HistogramDataPointSnapshot.builder()
                .classicHistogramBuckets(buckets.build())
                .sum((double) histogram.sum() / divisor)
                .labels(labels)
                .build();
    }
}
