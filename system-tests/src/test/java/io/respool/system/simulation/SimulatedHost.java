package io.respool.system.simulation;

import io.respool.system.faults.history.Host;
import io.respool.system.simulation.world.Fibers;
import io.respool.system.simulation.world.Scheduler;
import io.respool.system.simulation.world.Wiring;
import io.respool.system.simulation.world.World;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * Runs clients on fibers.
 *
 * @param wiring the network between the clients and the proxy
 * @param stretch how many times longer than in real time the clients rest
 */
record SimulatedHost(World world, Wiring wiring, int stretch, AtomicInteger sessions) implements Host {
    private static final Duration LONGEST_STEP = Duration.ofMinutes(5);

    @Override
    public long millis() {
        return world.scheduler.millis();
    }

    @Override
    public void pause(long millis) {
        world.sleepMillis(millis);
    }

    @Override
    public void rest(long millis) {
        world.rests.rest(millis * stretch * Scheduler.MILLISECOND);
    }

    @Override
    public boolean await(BooleanSupplier condition, Duration limit) {
        return world.fibers.poll(condition, limit.toNanos());
    }

    @Override
    public Runnable start(int threads, IntConsumer work) {
        List<Fibers.Fiber> fibers = IntStream.range(0, threads)
                .mapToObj(number -> world.fibers.start("fiber-" + number, () -> work.accept(number)))
                .toList();
        return () -> {
            if (!await(() -> fibers.stream().allMatch(Fibers.Fiber::isDone), LONGEST_STEP)) {
                throw new IllegalStateException("a client or an accident did not end");
            }
        };
    }

    @Override
    public int nextSession() {
        return sessions.incrementAndGet();
    }

    @Override
    public RespClient connect(int port, String who) {
        return world.connect(port, wiring, who);
    }
}
