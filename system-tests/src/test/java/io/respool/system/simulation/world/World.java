package io.respool.system.simulation.world;

import io.respool.testkit.Io;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** One run's clock, network, clients' fibers and Redis processes. All its chance comes from the seed. */
public final class World implements AutoCloseable {
    private static final long LONGEST_RUN_NANOS = 1800 * Scheduler.SECOND;

    public final Scheduler scheduler;
    public final Fibers fibers;
    public final Rests rests;
    public final Trace trace;

    private final Thread onInterrupt = new Thread(this::deleteServers);
    final Network network;
    final Path folder = Io.get(() -> Files.createTempDirectory("respool-simulation"));
    final List<LockStepRedis> servers = new ArrayList<>();

    public World(long seed) {
        scheduler = new Scheduler(seed);
        fibers = new Fibers(scheduler);
        rests = new Rests(scheduler, fibers);
        trace = new Trace(scheduler);
        Runtime.getRuntime().addShutdownHook(onInterrupt);
        network = new Network(scheduler, trace);
    }

    /** Runs the world until the work, which gets a fiber, is done. Throws what any fiber threw. */
    public void run(Runnable work) {
        Fibers.Fiber main = fibers.start("main", work);
        scheduler.runUntil(() -> main.isDone() || fibers.failure() != null, LONGEST_RUN_NANOS, "the run");
        if (fibers.failure() != null) {
            throw new IllegalStateException(fibers.failure().toString(), fibers.failure());
        }
    }

    /** A client for a fiber. The trace calls it by that name. */
    public RespClient connect(int port, Wiring wiring, String who) {
        Socket socket = network.connect(port, wiring, who);
        if (socket == null) {
            throw new UncheckedIOException(new ConnectException("Connection refused"));
        }
        return new RespClient(new FiberWire(fibers, socket));
    }

    public void sleepMillis(long millis) {
        fibers.sleep(millis * Scheduler.MILLISECOND);
    }

    @Override
    public void close() {
        fibers.close();
        Runtime.getRuntime().removeShutdownHook(onInterrupt);
        deleteServers();
    }

    private void deleteServers() {
        List.copyOf(servers).forEach(LockStepRedis::kill);
        Io.run(() -> {
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder()).forEach(file -> Io.run(() -> Files.delete(file)));
            }
        });
    }
}
