package io.respool.cache;

import io.respool.node.Node;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One cached reply, from the moment that its fill begins. Thread-safe. */
final class Entry {
    /** What an entry and its places in the tables cost beside its bytes. */
    private static final int OVERHEAD_BYTES = 400;

    /** An entry only ever moves down this list. */
    enum State {
        FILLING,
        /** None of its keys has been reported as changed since it was read. */
        CURRENT,
        /** It has changed, been evicted, or could not be filled. */
        VOID
    }

    final Name name;
    final List<String> keys;
    final Node node;

    /** The slot of its keys; 0 outside a cluster. */
    final int slot;

    /** Redis's reply, once it has come, even if the entry is void by then. */
    volatile byte @Nullable [] reply;

    /** Redis ran the read after this time. */
    volatile long readAfterNanos;

    /** No key or field of it runs out before this time. */
    volatile long deadlineNanos;

    /** Whether its first key existed. */
    volatile boolean exists;

    /** When Redis was last told that its keys are in use. A race costs only a second TOUCH. */
    long touchedNanos;

    private final List<Runnable> waiting = new ArrayList<>(0);
    private volatile State state = State.FILLING;
    private boolean filled;

    Entry(Name name, List<String> keys, Node node, int slot, long nowNanos) {
        this.slot = slot;
        this.name = name;
        this.keys = keys;
        this.node = node;
        touchedNanos = nowNanos;
    }

    State state() {
        return state;
    }

    synchronized void moveTo(State next) {
        state = next.compareTo(state) > 0 ? next : state;
    }

    boolean isCurrent(long now) {
        return state == State.CURRENT && deadlineNanos - now > 0;
    }

    int weight() {
        byte[] bytes = reply;
        return OVERHEAD_BYTES + 2 * name.request.length + (bytes == null ? 0 : bytes.length);
    }

    /** Runs the task, on any thread, once the fill has ended in whatever way. */
    synchronized void whenFilled(Runnable task) {
        if (filled) {
            task.run();
        } else {
            waiting.add(task);
        }
    }

    synchronized void endFill() {
        filled = true;
        waiting.forEach(Runnable::run);
        waiting.clear();
    }
}
