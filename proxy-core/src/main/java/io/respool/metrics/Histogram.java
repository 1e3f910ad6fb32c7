package io.respool.metrics;

import io.respool.stats.Snapshot;
import java.util.Arrays;
import java.util.stream.LongStream;

/** Counts values in fixed buckets. Confined to one loop. */
public final class Histogram {
    /**
     * Ten buckets for each power of ten, from 50 microseconds to 1,000 seconds. No bound is over 28% above the one
     * before, so the middle of a bucket is within 14% of every value in it.
     */
    private static final long[] MICROS = LongStream.iterate(10, scale -> 10 * scale)
            .limit(9)
            .flatMap(scale -> LongStream.of(100, 125, 160, 200, 250, 320, 400, 500, 640, 800)
                    .map(step -> step * scale / 100))
            .filter(bound -> bound >= 50 && bound <= 1_000_000_000)
            .toArray();

    private static final long[] SIZES = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096};

    private final long[] bounds;
    private final long[] counts;
    private long sum;
    private int bucket;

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
        // Values that follow one another are mostly alike, so the search starts where the last one ended.
        while (bucket < bounds.length && value > bounds[bucket]) {
            bucket++;
        }
        while (bucket > 0 && value <= bounds[bucket - 1]) {
            bucket--;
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
