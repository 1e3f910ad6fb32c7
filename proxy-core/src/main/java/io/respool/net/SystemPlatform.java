package io.respool.net;

import io.netty.util.concurrent.Ticker;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The real machine. */
public record SystemPlatform(Ticker clock) implements Platform {
    public SystemPlatform() {
        this(Ticker.systemTicker());
    }

    @Override
    public RandomGenerator random() {
        return ThreadLocalRandom.current();
    }

    @Override
    public Transport transport(String name) {
        return NettyTransport.named(name);
    }

    @Override
    public void inBackground(Runnable step) {
        new Thread(step, "respool-background").start();
    }

    @Override
    public void sleep(long nanos) {
        LockSupport.parkNanos(nanos);
    }

    @Override
    public <T> CompletableFuture<T> completeOnTimeout(CompletableFuture<T> future, @Nullable T value, long nanos) {
        return future.completeOnTimeout(value, nanos, TimeUnit.NANOSECONDS);
    }

    @Override
    public <T> T await(CompletableFuture<T> result) {
        return result.join();
    }
}
