package io.respool.net;

import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.Ticker;
import java.util.concurrent.CompletableFuture;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * All that a proxy takes from its machine: time, chance, threads and sockets. The simulation replaces this and nothing
 * else, so whatever steers a running proxy must read the clock, draw numbers, start threads and block through it.
 */
public interface Platform {
    Ticker clock();

    /** For the calling thread. Not for secrets. */
    RandomGenerator random();

    /** The one that the setting {@code transport} names. */
    Transport transport(String name);

    /** Runs a step that may block, off the loops. */
    void inBackground(Runnable step);

    /** Stops the calling loop for about that long, which may be far less than a millisecond. */
    void sleep(long nanos);

    /** Gives the future that value after that long, unless it has one by then. Returns it. */
    <T> CompletableFuture<T> completeOnTimeout(CompletableFuture<T> future, @Nullable T value, long nanos);

    /** Blocks until the result is there. Never call it on a loop. */
    <T> T await(CompletableFuture<T> result);

    /** The same for one of Netty's operations, which may have failed. */
    default <F extends Future<?>> F awaitEnd(F operation) {
        CompletableFuture<F> ended = new CompletableFuture<>();
        operation.addListener(done -> ended.complete(operation));
        return operation.isDone() ? operation : await(ended);
    }
}
