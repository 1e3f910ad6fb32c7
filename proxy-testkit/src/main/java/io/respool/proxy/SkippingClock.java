package io.respool.proxy;

import io.netty.util.concurrent.Ticker;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** The system's clock, which a test can also put forward. Thread-safe. */
final class SkippingClock implements Ticker {
    private final Ticker system = Ticker.systemTicker();
    private final AtomicLong skipped = new AtomicLong();

    void skip(Duration time) {
        skipped.addAndGet(time.toNanos());
    }

    /** Netty subtracts this from {@link System#nanoTime} to see how long a loop may sleep. */
    @Override
    public long initialNanoTime() {
        return system.initialNanoTime() - skipped.get();
    }

    @Override
    public long nanoTime() {
        return system.nanoTime() + skipped.get();
    }

    @Override
    public void sleep(long delay, TimeUnit unit) throws InterruptedException {
        system.sleep(delay, unit);
    }
}
