package io.respool.feature;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A pool's clients, on all its loops. Thread-safe, though a client itself may only be touched on its own loop. */
public interface Peers {
    int size();

    /** How many wait in a blocking command. */
    int blocked();

    @Nullable
    Peer find(long id);

    /** Applies the function to every client on its own loop, and gives the results that are not null. */
    <T> void gather(Function<Peer, @Nullable T> function, Consumer<List<T>> callback);
}
