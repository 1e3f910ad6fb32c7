package io.respool.system.faults.soak;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.stats.Snapshot;
import io.respool.system.Rig;
import io.respool.system.faults.Crew;
import io.respool.system.faults.Pause;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.IntStream;

/** The program behind bin/soak: a paced churn of clients, through which memory and descriptors must stay flat. */
public final class Soak {
    private static final int THREADS = 8;
    private static final int PAUSE_MILLIS = 25;
    private static final int SAMPLES = 20;

    /** The proxy's control connection, one for data, and this program's own. Any others open when they are used. */
    private static final int NEEDED_CONNECTIONS = 3;

    private static final List<Visit> VISITS = List.of(Visit.values());

    private final Deployment proxy;
    private final AtomicLong visits = new AtomicLong();

    /** Visits share it; sampling takes it alone, so that each sample sees the proxy at rest. */
    private final ReadWriteLock turn = new ReentrantReadWriteLock(true);

    private final List<Long> resident = new ArrayList<>();
    private final List<Long> descriptors = new ArrayList<>();

    private Soak(Deployment proxy) {
        this.proxy = proxy;
    }

    /** Takes a duration such as 20m, or the word scale. */
    public static void main(String[] arguments) {
        if (arguments[0].equals("scale")) {
            Scaling.run();
            return;
        }
        Duration duration = Settings.TIMEOUT.parser().apply(arguments[0]);
        try (Deployment proxy = new Deployment()) {
            new Soak(proxy).run(duration);
        }
    }

    private void run(Duration duration) {
        System.out.printf("%8s %10s %12s %12s%n", "seconds", "clients", "resident MB", "descriptors");
        List<RespClient> helpers =
                IntStream.range(0, THREADS).mapToObj(i -> proxy.connect()).toList();
        try (Crew crew = new Crew()) {
            crew.repeat(THREADS, i -> visit(helpers.get(i)));
            for (int i = 1; i <= SAMPLES && !crew.isAnyDone(); i++) {
                Pause.millis(duration.toMillis() / SAMPLES);
                sample(duration.multipliedBy(i).dividedBy(SAMPLES));
            }
        }
        helpers.forEach(RespClient::close);
        judge();
    }

    private void visit(RespClient helper) {
        long number = visits.incrementAndGet();
        turn.readLock().lock();
        try (RespClient client = proxy.connect()) {
            VISITS.get((int) (number % VISITS.size())).pay(client, helper, "visit-" + number);
            if (number % 2 == 0) {
                client.abort();
            }
        } finally {
            turn.readLock().unlock();
        }
        Pause.millis(PAUSE_MILLIS);
    }

    /** Takes a sample, and then has Redis drop every connection, so that those churn too. */
    private void sample(Duration elapsed) {
        turn.writeLock().lock();
        try {
            Rig.eventually(() -> assertThat(proxy.stats().clients().connected()).isEqualTo(THREADS));
            resident.add(proxy.footprint().residentMb());
            descriptors.add(proxy.footprint().descriptors());
            System.out.printf(
                    "%8d %10d %12d %12d%n",
                    elapsed.toSeconds(),
                    visits.get(),
                    resident.get(resident.size() - 1),
                    descriptors.get(descriptors.size() - 1));
            Rig.eventually(() -> assertThat(proxy.stats().upstream().inFlight()).isZero());
            proxy.redis().admin().pipeline("CLIENT KILL TYPE pubsub", "CLIENT KILL TYPE normal");
            Rig.eventually(() ->
                    assertThat(proxy.redis().stat("connected_clients")).isGreaterThanOrEqualTo(NEEDED_CONNECTIONS));
            proxy.awaitReady();
        } finally {
            turn.writeLock().unlock();
        }
    }

    private void judge() {
        Rig.eventually(() -> Rig.assertIdle(proxy.stats()));
        Snapshot end = proxy.stats();
        System.out.printf(
                "%d clients sent %d commands, and every gauge is back at zero. At most %d connections to Redis.%n",
                end.clients().accepted(), end.commands().total(), end.upstream().peak());
        System.out.printf(
                "Medians of the second and the last quarter: %d and %d MB resident, %d and %d descriptors.%n",
                median(resident, 1), median(resident, 3), median(descriptors, 1), median(descriptors, 3));

        assertThat(median(resident, 3)).as("resident MB").isLessThanOrEqualTo(median(resident, 1) * 11 / 10);
        assertThat(median(descriptors, 3)).as("descriptors").isLessThanOrEqualTo(median(descriptors, 1) + 1);
        assertThat(end.clients().closed()).containsEntry("internal_error", 0L);
        assertThat(proxy.redis().stat("rejected_connections"))
                .as("rejected_connections")
                .isZero();
        assertThat(proxy.redis().admin().info("keyspace")).as("keys left").isEmpty();
        System.out.println("Flat.");
    }

    /** The first quarter is the warm-up, in which the JVM compiles and its heap settles. */
    private static long median(List<Long> samples, int quarter) {
        int size = SAMPLES / 4;
        return samples.subList(quarter * size, (quarter + 1) * size).stream()
                .sorted()
                .toList()
                .get(size / 2);
    }
}
