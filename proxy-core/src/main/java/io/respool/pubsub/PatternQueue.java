package io.respool.pubsub;

import java.util.ArrayDeque;
import java.util.function.Consumer;
import java.util.function.IntSupplier;

/**
 * Keeps few patterns in flight on one link. Before 7.2, Redis searches all of a link's patterns for each one that is added
 * or dropped, and serves nobody meanwhile. Commands about channels do not queue here. Confined to the home loop.
 */
final class PatternQueue {
    /** So many comparisons take Redis about 10 ms. */
    private static final int COMPARISONS = 500_000;

    /** @param send sends the command, and runs the task that it is given at the answer */
    private record Waiting(int patterns, Consumer<Runnable> send) {}

    private final IntSupplier searched;
    private final ArrayDeque<Waiting> waiting = new ArrayDeque<>();
    private int inFlight;

    /** @param searched tells how many patterns Redis may search for each one */
    PatternQueue(IntSupplier searched) {
        this.searched = searched;
    }

    /** The most patterns in flight, and so in one command. */
    int window() {
        return Math.max(1, COMPARISONS / Math.max(1, searched.getAsInt()));
    }

    void add(int patterns, Consumer<Runnable> send) {
        waiting.add(new Waiting(patterns, send));
        advance();
    }

    private void advance() {
        while (!waiting.isEmpty()
                && (inFlight == 0 || inFlight + waiting.element().patterns() <= window())) {
            Waiting next = waiting.remove();
            inFlight += next.patterns();
            next.send().accept(() -> {
                inFlight -= next.patterns();
                advance();
            });
        }
    }
}
