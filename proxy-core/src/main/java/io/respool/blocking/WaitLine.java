package io.respool.blocking;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The waiters of one {@link WaitQueue}, the longest waiting first. One that is busy keeps its place. Guarded by the queue's lock. */
final class WaitLine {
    /** One waiter's place in this line, which it takes when it first becomes idle. */
    final class Place {
        final WaitQueue queue;
        final Waiter waiter;
        private @Nullable Place ahead;
        private @Nullable Place behind;
        private boolean taken;
        private boolean isNew = true;

        Place(WaitQueue queue, Waiter waiter) {
            this.queue = queue;
            this.waiter = waiter;
            newcomers++;
        }

        /** Its waiter was busy and is idle again. This needs no lock. */
        void resumed() {
            rewind = true;
        }
    }

    private @Nullable Place front;
    private @Nullable Place back;

    /** Where the search for an idle waiter goes on, since all ahead of it were busy; null if all were. */
    private @Nullable Place unsearched;

    private volatile boolean rewind;

    /** The waiters that have joined and are still in their first attempt. */
    private int newcomers;

    /** Whether the last first attempt to end needed no wait, which shows that the key has more than its waiters take. */
    private boolean backlog;

    /** Whether a waiter is about to take its place, and then to be owed what is pushed now. */
    boolean expectsNewcomer() {
        return newcomers > 0 && !backlog;
    }

    private void endFirstAttempt(Place place, boolean waits) {
        if (place.isNew) {
            place.isNew = false;
            newcomers--;
            backlog = !waits;
        }
    }

    void add(Place place) {
        endFirstAttempt(place, true);
        if (place.taken || place.waiter.state() == Waiter.State.DONE) {
            return;
        }
        place.taken = true;
        place.ahead = back;
        if (back == null) {
            front = place;
        } else {
            back.behind = place;
        }
        back = place;
        unsearched = unsearched == null ? place : unsearched;
    }

    void remove(Place place) {
        endFirstAttempt(place, false);
        if (!place.taken) {
            return;
        }
        place.taken = false;
        unsearched = unsearched == place ? place.behind : unsearched;
        if (place.ahead == null) {
            front = place.behind;
        } else {
            place.ahead.behind = place.behind;
        }
        if (place.behind == null) {
            back = place.ahead;
        } else {
            place.behind.ahead = place.ahead;
        }
        place.ahead = null;
        place.behind = null;
    }

    @Nullable
    Waiter first() {
        return front == null ? null : front.waiter;
    }

    @Nullable
    Waiter firstIdle() {
        if (rewind) {
            rewind = false;
            unsearched = front;
        }
        for (Place place; (place = unsearched) != null; ) {
            Waiter.State state = place.waiter.state();
            if (state == Waiter.State.IDLE) {
                return place.waiter;
            }
            unsearched = place.behind;
            if (state == Waiter.State.DONE) {
                // Removing it now keeps the work linear when thousands of waiters leave together.
                remove(place);
            }
        }
        return null;
    }

    /** Claims idle waiters from the front for an attempt, up to the first that does not pass the test. */
    List<Waiter> claim(int most, Predicate<Waiter> test) {
        List<Waiter> claimed = new ArrayList<>(1);
        for (Waiter waiter; claimed.size() < most && (waiter = firstIdle()) != null && test.test(waiter); ) {
            if (waiter.claim(Waiter.State.TRYING)) {
                claimed.add(waiter);
            }
        }
        return claimed;
    }
}
