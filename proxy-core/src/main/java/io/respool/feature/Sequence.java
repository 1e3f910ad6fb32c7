package io.respool.feature;

import java.util.function.Consumer;

/** When one client's next command may start. Every wait is a {@link Suspension}; the other methods are made of that. */
public interface Sequence {
    /** Holds its later commands until the suspension is resumed. */
    Suspension suspend();

    /** Runs the step when all suspensions have ended, before any later command. Steps keep their order. */
    void then(Runnable step);

    /** Runs the step once every earlier command has been answered, suspending the client until then. */
    void afterReplies(Runnable step);

    /** Suspends it until the returned callback has been called, from any thread, and its result handled on its loop. */
    default <T> Consumer<T> await(Consumer<T> handler) {
        Suspension suspension = suspend();
        return result -> suspension.resume(() -> handler.accept(result));
    }

    default Runnable await(Runnable handler) {
        Suspension suspension = suspend();
        return () -> suspension.resume(handler);
    }
}
