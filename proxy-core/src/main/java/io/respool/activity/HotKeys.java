package io.respool.activity;

import io.respool.stats.Views;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * Estimates a pool's busiest keys, and each one's busiest clients, from samples in tables of fixed size (Misra-Gries).
 * Thread-safe: samples come a few hundred times a second from each loop, whatever the load.
 */
final class HotKeys {
    private static final int KEYS = 256;
    private static final int CLIENTS = 8;
    private static final int CLIENTS_SHOWN = 3;
    private static final long PERIOD_NANOS = TimeUnit.SECONDS.toNanos(3);

    private record Name(int db, String key) {}

    private static final class Heat {
        final Map<String, Long> byClient = new HashMap<>();
        long commands;
    }

    private Map<Name, Heat> current = new HashMap<>();
    private Map<Name, Heat> previous = new HashMap<>();
    private long currentSince;
    private long previousSince;

    HotKeys(long nowNanos) {
        currentSince = nowNanos;
        previousSince = nowNanos;
    }

    /** Records a sample that stands for that many commands. */
    synchronized void sample(int db, String key, String client, long weight) {
        Heat heat = current.computeIfAbsent(new Name(db, key), name -> new Heat());
        heat.commands += weight;
        heat.byClient.merge(client, weight, Long::sum);
        if (heat.byClient.size() > CLIENTS) {
            heat.byClient.replaceAll((name, count) -> count - weight);
            heat.byClient.values().removeIf(count -> count <= 0);
            // If all clients had equal counts, all have just been removed. Keep one to name.
            heat.byClient.putIfAbsent(client, 0L);
        }
        if (current.size() > KEYS) {
            current.values().forEach(other -> other.commands -= weight);
            current.values().removeIf(other -> other.commands <= 0);
        }
    }

    synchronized void age(long nowNanos) {
        if (nowNanos - currentSince > PERIOD_NANOS) {
            previous = current;
            previousSince = currentSince;
            current = new HashMap<>();
            currentSince = nowNanos;
        }
    }

    /** The rates since the start of the period before this one. */
    synchronized List<Views.HotKey> rows(String pool, long nowNanos) {
        Map<Name, Heat> both = new HashMap<>();
        for (Map<Name, Heat> period : List.of(previous, current)) {
            period.forEach((name, heat) -> {
                Heat sum = both.computeIfAbsent(name, unused -> new Heat());
                sum.commands += heat.commands;
                heat.byClient.forEach((client, count) -> sum.byClient.merge(client, count, Long::sum));
            });
        }
        double seconds = Math.max(1, (double) (nowNanos - previousSince) / 1e9);
        return both.entrySet().stream()
                .map(entry -> new Views.HotKey(
                        pool,
                        entry.getKey().db(),
                        entry.getKey().key(),
                        (long) Math.ceil((double) entry.getValue().commands / seconds),
                        busiest(entry.getValue().byClient)))
                .toList();
    }

    private static List<String> busiest(Map<String, Long> byClient) {
        return byClient.entrySet().stream()
                .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
                .limit(CLIENTS_SHOWN)
                .map(Map.Entry::getKey)
                .toList();
    }
}
