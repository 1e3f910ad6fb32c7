package io.respool.system.faults.trial;

import io.respool.system.faults.Crew;
import io.respool.system.faults.Pause;
import io.respool.system.faults.history.Host;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;

/** This machine, with a clock that starts now. */
public final class RealHost implements Host {
    private final long startNanos = System.nanoTime();
    private final AtomicInteger sessions = new AtomicInteger();

    @Override
    public long millis() {
        return (System.nanoTime() - startNanos) / 1_000_000;
    }

    @Override
    public void pause(long millis) {
        Pause.millis(millis);
    }

    @Override
    public boolean await(BooleanSupplier condition, Duration limit) {
        for (long deadline = millis() + limit.toMillis(); !condition.getAsBoolean(); pause(25)) {
            if (millis() > deadline) {
                return false;
            }
        }
        return true;
    }

    @Override
    public Runnable start(int threads, IntConsumer work) {
        return new Crew().start(threads, work)::close;
    }

    @Override
    public int nextSession() {
        return sessions.incrementAndGet();
    }

    @Override
    public RespClient connect(int port, String who) {
        return RespClient.connect(port);
    }
}
