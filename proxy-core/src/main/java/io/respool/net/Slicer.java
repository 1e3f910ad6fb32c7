package io.respool.net;

import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.function.Consumer;

/** Spreads long work over the turns of one loop, so that its clients are served in between. Confined to that loop. */
public final class Slicer {
    /** How many items {@link #each} takes at a time, and the most keys that go into one command for a waiter. */
    public static final int SIZE = 128;

    private static final int SLICES_PER_TURN = 4;

    private final ArrayDeque<Runnable> waiting = new ArrayDeque<>();
    private final PendingTask turn;

    Slicer(Loop loop) {
        // Unlike a task, a timer lets the loop serve its sockets first.
        turn = new PendingTask(task -> loop.after(1, task), this::turn);
    }

    /** Runs one slice of work in its turn. */
    public void later(Runnable slice) {
        waiting.add(slice);
        turn.schedule();
    }

    /** Applies the action to each item, and then runs the task. The first slice runs within the call. */
    public <T> void each(Iterable<T> items, Consumer<T> action, Runnable done) {
        next(items.iterator(), action, done);
    }

    private <T> void next(Iterator<T> items, Consumer<T> action, Runnable done) {
        for (int i = 0; i < SIZE && items.hasNext(); i++) {
            action.accept(items.next());
        }
        if (items.hasNext()) {
            later(() -> next(items, action, done));
        } else {
            done.run();
        }
    }

    private void turn() {
        try {
            for (int left = Math.min(SLICES_PER_TURN, waiting.size()); left > 0; left--) {
                waiting.remove().run();
            }
        } finally {
            if (!waiting.isEmpty()) {
                turn.schedule();
            }
        }
    }
}
