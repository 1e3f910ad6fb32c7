package io.respool.system.faults.history;

import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;

/** What the clients of a run live on: a real machine or a simulated one. */
public interface Host {
    /** The time that all clients and accidents of the run are recorded in. */
    long millis();

    void pause(long millis);

    /** A client's pause between two steps, which a host may stretch. */
    default void rest(long millis) {
        pause(millis);
    }

    /** Says whether the condition came to hold in time. */
    boolean await(BooleanSupplier condition, Duration limit);

    /** Starts that many threads, each given its number. The result waits for them all, and throws what one threw. */
    Runnable start(int threads, IntConsumer work);

    /** A number that no other client connection of the run has. */
    int nextSession();

    /** Connects to that port. A trace calls the client by the given name. */
    RespClient connect(int port, String who);

    default Span since(long millis) {
        return new Span(millis, millis());
    }
}
