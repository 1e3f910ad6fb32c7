package io.respool.system.faults.soak;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.BulkSocket;
import io.respool.system.faults.Crew;
import io.respool.system.faults.Pause;
import io.respool.testkit.Reply;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;

/** Measures what ten times the clients, the pipeline depth and the value size cost, and what a hog costs a neighbour. */
final class Scaling {
    /** Ten times the work may cost this many times as much, the rest being left for noise. */
    private static final double MOST_GROWTH = 15;

    private static final byte[] BLOCK = new byte[1 << 20];

    private record Cost(long wallMillis, long cpuMillis, long peakMb) {}

    private Scaling() {}

    static void run() {
        System.out.printf("%-24s %9s %13s %9s%n", "load", "wall ms", "proxy CPU ms", "peak MB");
        compare("%,d clients", 500, Scaling::clients);
        compare("pipeline of %,d", 10_000, (proxy, depth) -> pipelines(proxy.port(), depth, 300));
        compare("values of %,d MB", 1, (proxy, megabytes) -> values(proxy.port(), megabytes, 200));

        System.out.printf("%n%-24s %9s %9s %9s%n", "a lone GET beside", "p50 us", "p99 us", "max us");
        neighbour("nothing", port -> Pause.millis(100));
        neighbour("pipelines of 100,000", port -> pipelines(port, 100_000, 1));
        neighbour("values of 100 MB", port -> values(port, 100, 1));
    }

    private static void compare(String label, int size, ObjIntConsumer<Deployment> load) {
        Cost small = measure(label, size, size, load);
        Cost large = measure(label, size, 10 * size, load);
        double cpu = (double) large.cpuMillis() / small.cpuMillis();
        double memory = (double) large.peakMb() / small.peakMb();
        System.out.printf(
                "%-24s %8.1fx %12.1fx %8.1fx%n",
                "  growth", (double) large.wallMillis() / small.wallMillis(), cpu, memory);
        assertThat(cpu).as("growth of CPU time").isLessThan(MOST_GROWTH);
        assertThat(memory).as("growth of memory").isLessThan(10);
    }

    private static Cost measure(String label, int warmUpSize, int size, ObjIntConsumer<Deployment> load) {
        try (Deployment proxy = new Deployment()) {
            load.accept(proxy, warmUpSize);
            load.accept(proxy, warmUpSize);
            Duration cpu = proxy.footprint().cpu();
            long start = System.nanoTime();
            load.accept(proxy, size);
            Cost cost = new Cost(
                    Duration.ofNanos(System.nanoTime() - start).toMillis(),
                    proxy.footprint().cpu().minus(cpu).toMillis(),
                    proxy.footprint().peakResidentMb());
            System.out.printf(
                    "%-24s %9d %13d %9d%n", label.formatted(size), cost.wallMillis(), cost.cpuMillis(), cost.peakMb());
            return cost;
        }
    }

    private static void clients(Deployment proxy, int count) {
        List<RespClient> clients =
                IntStream.range(0, count).mapToObj(i -> proxy.connect()).toList();
        for (int round = 0; round < 60; round++) {
            clients.forEach(client -> client.send("INCR", "n"));
            clients.forEach(client -> client.read().integer());
        }
        clients.forEach(RespClient::abort);
    }

    private static void pipelines(int port, int depth, int rounds) {
        byte[] pipeline = RespClient.encode("INCR", "n").repeat(depth).getBytes(ISO_8859_1);
        try (RespClient client = RespClient.connect(port)) {
            for (int round = 0; round < rounds; round++) {
                assertThat(client.sendRaw(pipeline).read(depth)).noneMatch(Reply::isError);
            }
        }
    }

    private static void values(int port, int blocks, int rounds) {
        try (BulkSocket client = new BulkSocket(port)) {
            for (int round = 0; round < rounds; round++) {
                client.set("big", BLOCK, blocks);
                client.expect("big", BLOCK, blocks);
            }
        }
    }

    private static void neighbour(String label, IntConsumer hog) {
        List<Long> micros = new ArrayList<>();
        try (Deployment proxy = new Deployment();
                RespClient client = proxy.connect();
                Crew crew = new Crew()) {
            IntStream.range(0, 20_000).forEach(i -> client.ok("GET", "small"));
            crew.repeat(1, number -> hog.accept(proxy.port()));
            for (long end = System.nanoTime() + Duration.ofSeconds(5).toNanos(); System.nanoTime() < end; ) {
                long start = System.nanoTime();
                client.ok("GET", "small");
                micros.add((System.nanoTime() - start) / 1000);
                Pause.millis(1);
            }
        }
        micros.sort(null);
        int last = micros.size() - 1;
        System.out.printf(
                "%-24s %9d %9d %9d%n", label, micros.get(last / 2), micros.get(last * 99 / 100), micros.get(last));
    }
}
