package io.respool.system.simulation.world;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/**
 * The clients' pauses between their steps. A request is in flight for a tiny part of the time, so an accident would seldom
 * meet one. A <i>rush</i> ends every pause at about the same moment, and the accident comes in the middle of it.
 */
public final class Rests {
    private final class Rest {
        final Fibers.Fiber fiber = fibers.current();
        boolean over;

        void end() {
            over = true;
            fiber.wake();
        }
    }

    private final Scheduler scheduler;
    private final Fibers fibers;
    private final SplittableRandom random;
    private final List<Rest> resting = new ArrayList<>();
    private long rushEndNanos;

    Rests(Scheduler scheduler, Fibers fibers) {
        this.scheduler = scheduler;
        this.fibers = fibers;
        random = scheduler.newRandom();
    }

    public void rest(long nanos) {
        Rest rest = new Rest();
        resting.add(rest);
        long rushLeft = rushEndNanos - scheduler.nanos();
        fibers.await(() -> rest.over, rushLeft > 0 ? Math.min(nanos, 1 + random.nextLong(rushLeft)) : nanos);
        resting.remove(rest);
    }

    /** Ends each rest within twice that time, also those that begin meanwhile, and returns halfway. */
    public void rush(long nanos) {
        rushEndNanos = scheduler.nanos() + 2 * nanos;
        resting.forEach(rest -> scheduler.after(random.nextLong(2 * nanos), rest::end));
        fibers.sleep(nanos);
    }
}
