package io.respool.client;

import java.util.ArrayDeque;
import java.util.function.Consumer;

/** One loop's {@link Run}s that are free to be used again. Confined to that loop. */
final class Runs implements Consumer<Run> {
    private static final int MOST = 16384;

    private final ArrayDeque<Run> free = new ArrayDeque<>();

    Run take(Forwarder sender) {
        Run run = free.pollLast();
        return (run == null ? new Run() : run).takenBy(sender);
    }

    /** Takes back a run whose replies have all had their turn. */
    @Override
    public void accept(Run run) {
        if (free.size() < MOST) {
            free.add(run.emptied());
        }
    }
}
