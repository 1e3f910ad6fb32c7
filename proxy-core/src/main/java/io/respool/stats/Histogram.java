package io.respool.stats;

import java.util.Arrays;

/** Counts values in fixed buckets. Confined to one loop. */
public final class Histogram {
    private static final long[] MICROS = {
        50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000, 5_000_000
    };
    private static final long[] SIZES = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096};

    private final long[] bounds;
    private final long[] counts;
    private long sum;

    private Histogram(long[] bounds) {
        this.bounds = bounds;
        counts = new long[bounds.length + 1];
    }

    public static Histogram ofMicros() {
        return new Histogram(MICROS);
    }

    public static Histogram ofSizes() {
        return new Histogram(SIZES);
    }

    public void record(long value, int times) {
        int bucket = 0;
        while (bucket < bounds.length && value > bounds[bucket]) {
            bucket++;
        }
        counts[bucket] += times;
        sum += value * times;
    }

    public void add(Histogram other) {
        Arrays.setAll(counts, i -> counts[i] + other.counts[i]);
        sum += other.sum;
    }

    public Snapshot.Histogram snapshot() {
        return new Snapshot.Histogram(
                Arrays.stream(bounds).boxed().toList(),
                Arrays.stream(counts).boxed().toList(),
                sum);
    }
}
