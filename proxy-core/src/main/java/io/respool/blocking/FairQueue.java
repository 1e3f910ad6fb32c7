package io.respool.blocking;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** Tasks that wait to be run. Their parties take turns, so one with many holds up no other. For one thread. */
final class FairQueue<P> {
    private record Task(long sinceNanos, Runnable work) {}

    private final Map<P, Deque<Task>> tasks = new HashMap<>();
    private final Deque<P> turns = new ArrayDeque<>();

    void add(P party, long now, Runnable work) {
        Deque<Task> own = tasks.computeIfAbsent(party, unused -> new ArrayDeque<>());
        if (own.isEmpty()) {
            turns.add(party);
        }
        own.add(new Task(now, work));
    }

    void run(int most) {
        for (int i = 0; i < most && !turns.isEmpty(); i++) {
            P party = turns.remove();
            Deque<Task> own = Objects.requireNonNull(tasks.get(party));
            Task task = own.remove();
            if (own.isEmpty()) {
                tasks.remove(party);
            } else {
                turns.add(party);
            }
            task.work().run();
        }
    }

    long longestWaitNanos(long now) {
        long longest = 0;
        for (Deque<Task> own : tasks.values()) {
            longest = Math.max(longest, now - own.element().sinceNanos());
        }
        return longest;
    }
}
