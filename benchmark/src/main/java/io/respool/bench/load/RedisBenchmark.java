package io.respool.bench.load;

import io.respool.bench.contender.Child;
import io.respool.bench.contender.Deployment;
import io.respool.bench.generator.Endpoint;
import io.respool.bench.measure.Figure;
import io.respool.bench.measure.RunFailure;
import io.respool.bench.measure.Sample;
import io.respool.bench.measure.Window;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * redis-benchmark's SET test and then its GET test, on random keys that exist; the figures are the mean of the two.
 * It runs for a count of requests and stops at the first error. The window is the middle of its run, as told by
 * Redis's count of commands, which leaves out connecting and closing. The latencies are its own, in steps of 8 µs.
 */
final class RedisBenchmark implements Driver {
    private static final List<String> TESTS = List.of("set", "get");
    private static final double WINDOW_OPENS = 0.15;
    private static final double WINDOW_CLOSES = 0.85;
    private static final Duration POLL = Duration.ofMillis(10);
    private static final Duration LIMIT = Duration.ofMinutes(2);
    private static final String FILL = """
            local value = string.rep('x', ARGV[2])
            for i = 0, ARGV[1] - 1 do redis.call('SET', string.format('key:%012d', i), value) end
            """;

    private final int clients;
    private final int pipeline;
    private final int valueBytes;
    private final int keys;
    private final Map<Deployment, Double> requestsPerSecond = new ConcurrentHashMap<>();

    RedisBenchmark(int clients, int pipeline, int valueBytes) {
        this.clients = clients;
        this.pipeline = pipeline;
        this.valueBytes = valueBytes;
        this.keys = Math.min(100_000, 80_000_000 / valueBytes);
    }

    @Override
    public void warmUp(Deployment deployment, Duration time) {
        deployment.onRedis(List.of("EVAL", FILL, "0", "" + keys, "" + valueBytes));
        for (int i = 0; i < 2 * TESTS.size(); i++) {
            String test = TESTS.get(i % TESTS.size());
            try (Child run = start(deployment, test, Math.min(clients, WARM_UP_CLIENTS), 2_000_000_000)) {
                if (run.endsWithin(time.dividedBy(2L * TESTS.size()))) {
                    throw run.failure();
                }
            }
        }
    }

    @Override
    public Sample measure(Deployment deployment, Duration time) {
        double seconds = (double) time.toNanos() / 1e9 / TESTS.size() / (WINDOW_CLOSES - WINDOW_OPENS);
        return Sample.median(
                TESTS.stream().map(test -> measure(deployment, test, seconds)).toList());
    }

    private Sample measure(Deployment deployment, String test, double seconds) {
        // A first guess is put right by the run that it sizes.
        double rate = requestsPerSecond.getOrDefault(
                deployment, 10_000 * Math.sqrt((double) pipeline * Math.min(clients, 25)));
        long first = Math.max((long) (rate * seconds), 8L * clients * pipeline);
        // A run that was over before its window closed is repeated at twice the length.
        for (long requests = first; requests <= 16 * first; requests *= 2) {
            long before = commands(deployment);
            try (Child run = start(deployment, test, clients, requests)) {
                awaitCommands(deployment, run, before + (long) (WINDOW_OPENS * (double) requests));
                Window window = new Window(deployment, () -> 0);
                awaitCommands(deployment, run, before + (long) (WINDOW_CLOSES * (double) requests));
                window.end();
                long atEnd = commands(deployment);
                String[] report = report(run, test);
                long all = commands(deployment) - before;
                if ((double) (atEnd - before) < 0.98 * (double) all) {
                    // Scaled, as a proxy may answer some reads without a command of their own.
                    Sample sample = window.sampleByCommands((double) requests / (double) all);
                    sample.get(Figure.THROUGHPUT).ifPresent(measured -> requestsPerSecond.put(deployment, measured));
                    return sample.put(Figure.P50, 1e3 * Double.parseDouble(report[4]))
                            .put(Figure.P99, 1e3 * Double.parseDouble(report[6]));
                }
            }
        }
        throw new RunFailure("its runs kept ending before Redis had counted their commands");
    }

    private Child start(Deployment deployment, String test, int connections, long requests) {
        String command = "redis-benchmark --csv -h %s -p %d -t %s -c %d -P %d -d %d -r %d -n %d"
                .formatted(
                        Endpoint.HOST,
                        deployment.site().listen().port(),
                        test,
                        connections,
                        pipeline,
                        valueBytes,
                        keys,
                        requests);
        return new Child(List.of(command.split(" ", -1)), deployment.site().folder());
    }

    /** The row of test, rate, mean, least, p50, p95, p99 and most. */
    private static String[] report(Child run, String test) {
        return run.finish(LIMIT).stream()
                .map(line -> line.replace("\"", "").split(",", -1))
                .filter(row -> row[0].equalsIgnoreCase(test))
                .findFirst()
                .orElseThrow(run::failure);
    }

    private static void awaitCommands(Deployment deployment, Child run, long count) {
        long deadline = System.nanoTime() + LIMIT.toNanos();
        while (!run.endsWithin(POLL) && commands(deployment) < count) {
            if (System.nanoTime() - deadline > 0) {
                throw new RunFailure("did not finish in " + LIMIT.toSeconds() + " s");
            }
        }
    }

    private static long commands(Deployment deployment) {
        return deployment.redisInfo("stats", "total_commands_processed");
    }
}
