package io.respool.blocking;

import io.respool.net.Loop;
import java.util.Iterator;
import java.util.function.Consumer;

/** Cuts work on many keys into slices, between which the loop serves its other clients. */
final class Slices {
    /** The size of a slice, and the most keys that go into one command of the proxy's making. */
    static final int SIZE = 128;

    private Slices() {}

    /** Applies the action to each item, and then runs the task. The first slice runs within the call. */
    static <T> void each(Loop loop, Iterable<T> items, Consumer<T> action, Runnable done) {
        next(loop, items.iterator(), action, done);
    }

    private static <T> void next(Loop loop, Iterator<T> items, Consumer<T> action, Runnable done) {
        for (int i = 0; i < SIZE && items.hasNext(); i++) {
            action.accept(items.next());
        }
        if (items.hasNext()) {
            loop.after(1, () -> next(loop, items, action, done));
        } else {
            done.run();
        }
    }
}
