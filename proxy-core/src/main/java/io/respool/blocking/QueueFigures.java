package io.respool.blocking;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.stats.Views;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** What the operator is shown of the keys that blocking commands have named lately. Thread-safe. */
final class QueueFigures {
    private static final int MOST_REMEMBERED = 1024;
    private static final int LONGEST_REMEMBERED_KEY = 1024;
    private static final long FRESH_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long PATIENCE_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    private static final Map<String, String> LENGTH_COMMANDS =
            Map.of("list", "LLEN", "zset", "ZCARD", "stream", "XLEN");

    private record Name(int db, String key, String type) {}

    private static final class Row {
        int waiters;
        long waitNanos;
        long served;
    }

    private final Router router;
    private final Loop home;
    private final WaitQueues queues;
    private final Cache<Name, AtomicLong> served;

    /** The lengths last asked for, and when. Confined to the home loop. */
    private Map<Name, Long> lengths = Map.of();

    private CompletableFuture<Void> answered = CompletableFuture.completedFuture(null);
    private long askedNanos;

    QueueFigures(Router router, WaitQueues queues) {
        this.router = router;
        this.queues = queues;
        home = router.upstreams().homeLoop();
        askedNanos = home.nanos() - FRESH_NANOS;
        served = Caffeine.newBuilder()
                .maximumSize(MOST_REMEMBERED)
                .expireAfterAccess(Duration.ofMinutes(1))
                .ticker(home::nanos)
                .executor(Runnable::run)
                .build();
    }

    void served(int db, String key, String type) {
        if (key.length() <= LONGEST_REMEMBERED_KEY) {
            served.get(new Name(db, key, type), unused -> new AtomicLong()).incrementAndGet();
        }
    }

    /** The queues with the most waiters, and then the most served. A length that Redis does not tell in time is -1. */
    CompletableFuture<List<Views.Queue>> view(int most) {
        CompletableFuture<List<Views.Queue>> view = new CompletableFuture<>();
        Map<Name, Row> rows = new HashMap<>();
        home.execute(() -> home.slicer.each(queues, queue -> count(rows, queue), () -> {
            List<Map.Entry<Name, Row>> shown = top(rows, most);
            Runnable show = () -> view.complete(shown.stream()
                    .map(row -> show(row.getKey(), row.getValue()))
                    .toList());
            askLengths(shown.stream().map(Map.Entry::getKey).toList());
            if (home.nanos() - askedNanos > PATIENCE_NANOS) {
                show.run();
            } else {
                answered.thenRun(show);
                home.after(PATIENCE_NANOS, show);
            }
        }));
        return view;
    }

    private void count(Map<Name, Row> rows, WaitQueue queue) {
        // Of a great many queues, those with several waiters are the ones worth showing.
        if (rows.size() >= (queue.size() > 1 ? 8 : 4) * MOST_REMEMBERED) {
            return;
        }
        Row row = rows.computeIfAbsent(new Name(queue.db, queue.key, queue.type), unused -> new Row());
        long now = home.nanos();
        row.waiters += queue.size();
        row.waitNanos = Math.max(row.waitNanos, now - queue.oldestNanos(now));
    }

    private List<Map.Entry<Name, Row>> top(Map<Name, Row> rows, int most) {
        served.asMap().forEach((name, total) -> rows.computeIfAbsent(name, unused -> new Row()).served = total.get());
        return rows.entrySet().stream()
                .sorted(Map.Entry.comparingByValue(
                        Comparator.<Row>comparingInt(row -> -row.waiters).thenComparingLong(row -> -row.served)))
                .limit(most)
                .toList();
    }

    private Views.Queue show(Name name, Row row) {
        return new Views.Queue(
                name.db(),
                Resp.printable(name.key()),
                row.waiters,
                TimeUnit.NANOSECONDS.toMillis(row.waitNanos),
                row.served,
                lengths.getOrDefault(name, -1L));
    }

    /** Asks at most once a second, and never while an earlier question is open. */
    private void askLengths(List<Name> names) {
        if (names.isEmpty() || !answered.isDone() || home.nanos() - askedNanos < FRESH_NANOS) {
            return;
        }
        Map<Name, Long> found = new HashMap<>();
        CompletableFuture<Void> all = new CompletableFuture<>();
        lengths = found;
        answered = all;
        askedNanos = home.nanos();
        Countdown replies = new Countdown(() -> all.complete(null));
        for (Name name : names) {

            byte[] length = Resp.command(Objects.requireNonNull(LENGTH_COMMANDS.get(name.type())), name.key());
            router.topology()
                    .owner(name.key())
                    .control()
                    .send(
                            List.of(Resp.select(name.db()), length),
                            replies.then(pair -> found.put(
                                    name,
                                    pair.get(0).isError() ? -1 : pair.get(1).integer())));
        }
        replies.start();
    }
}
