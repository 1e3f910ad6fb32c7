package io.respool.client;

import io.respool.net.Countdown;
import io.respool.net.Loop;
import java.util.ArrayList;
import java.util.List;

/**
 * Waits until the pool's other loops have read what their sockets hold now. Redis reads all its clients on one thread, so
 * a SUBSCRIBE that arrives just before a PUBLISH is read first, while here its loop may be the later to wake. All who ask
 * in one turn share one round. Confined to its loop.
 */
final class LoopSync {
    private final Loop loop;
    private final List<Loop> others;
    private List<Runnable> waiting = new ArrayList<>();

    LoopSync(Loop loop, List<Loop> all) {
        this.loop = loop;
        others = all.stream().filter(other -> other != loop).toList();
    }

    boolean hasOthers() {
        return !others.isEmpty();
    }

    /** The task runs on any loop. */
    void afterOthersHaveRead(Runnable task) {
        waiting.add(task);
        if (waiting.size() == 1) {
            loop.atEndOfTurn(this::round);
        }
    }

    private void round() {
        List<Runnable> tasks = waiting;
        waiting = new ArrayList<>();
        Countdown read = new Countdown(() -> tasks.forEach(Runnable::run));
        for (Loop other : others) {
            Runnable done = read.add();
            // Unlike a task, a timer lets the loop serve its sockets first.
            other.execute(() -> other.after(0, done));
        }
        read.start();
    }
}
