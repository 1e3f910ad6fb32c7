package io.respool.blocking;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The waiters of one {@link WaitQueue}, the longest waiting first. One that is busy keeps its place. Guarded by the queue's lock. */
final class WaitLine {
    private final Set<Waiter> waiters = new LinkedHashSet<>(2);

    void add(Waiter waiter) {
        if (waiter.state() != Waiter.State.DONE) {
            waiters.add(waiter);
        }
    }

    void remove(Waiter waiter) {
        waiters.remove(waiter);
    }

    @Nullable
    Waiter first() {
        return waiters.isEmpty() ? null : waiters.iterator().next();
    }

    @Nullable
    Waiter firstIdle() {
        for (Iterator<Waiter> line = waiters.iterator(); line.hasNext(); ) {
            Waiter waiter = line.next();
            if (waiter.state() == Waiter.State.IDLE) {
                return waiter;
            } else if (waiter.state() == Waiter.State.DONE) {
                // Removing it now keeps the work linear when thousands of waiters leave together.
                line.remove();
            }
        }
        return null;
    }

    /** Claims idle waiters from the front for an attempt, up to the first that does not pass the test. */
    List<Waiter> claim(int most, Predicate<Waiter> test) {
        List<Waiter> claimed = new ArrayList<>();
        for (Waiter waiter : waiters) {
            boolean idle = waiter.state() == Waiter.State.IDLE;
            if (claimed.size() == most || (idle && !test.test(waiter))) {
                break;
            }
            if (idle && waiter.claim(Waiter.State.TRYING)) {
                claimed.add(waiter);
            }
        }
        return claimed;
    }
}
