package io.respool.stats;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Estimates the busiest keys from samples, in a table of fixed size (Misra-Gries). Confined to one loop. */
public final class HotKeys {
    private static final int CAPACITY = 256;
    private static final long PERIOD_NANOS = TimeUnit.SECONDS.toNanos(5);

    private record Name(int db, String key) {}

    private Map<Name, Long> current = new HashMap<>();
    private Map<Name, Long> previous = new HashMap<>();
    private long currentSince = System.nanoTime();
    private long previousSince = currentSince;

    /** Records a sample that stands for that many commands. */
    public void sample(int db, String printableKey, long weight) {
        current.merge(new Name(db, printableKey), weight, Long::sum);
        if (current.size() > CAPACITY) {
            current.replaceAll((name, count) -> count - weight);
            current.values().removeIf(count -> count <= 0);
        }
    }

    public void tick(long nowNanos) {
        if (nowNanos - currentSince > PERIOD_NANOS) {
            previous = current;
            previousSince = currentSince;
            current = new HashMap<>();
            currentSince = nowNanos;
        }
    }

    /** The rates over the last five to ten seconds. */
    public List<Views.HotKey> rates() {
        Map<Name, Long> both = new HashMap<>(previous);
        current.forEach((name, count) -> both.merge(name, count, Long::sum));
        double seconds = Math.max(1, (System.nanoTime() - previousSince) / 1e9);
        return both.entrySet().stream()
                .map(entry ->
                        new Views.HotKey(entry.getKey().db(), entry.getKey().key(), (long)
                                Math.ceil(entry.getValue().doubleValue() / seconds)))
                .toList();
    }
}
