package io.respool.system.simulation.world;

import java.util.PriorityQueue;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;

/** Runs events one at a time, in the order of a virtual clock that jumps from each to the next. */
public final class Scheduler {
    public static final long MICROSECOND = 1000;
    public static final long MILLISECOND = 1000 * MICROSECOND;
    public static final long SECOND = 1000 * MILLISECOND;

    private record Event(long nanos, long rank, Runnable action) implements Comparable<Event> {
        @Override
        public int compareTo(Event other) {
            return nanos != other.nanos ? Long.compare(nanos, other.nanos) : Long.compare(rank, other.rank);
        }
    }

    /** Ends a run that cannot go on. It is no exception, so that the proxy's handlers let it pass. */
    public static final class Stuck extends Error {
        Stuck(String message) {
            super(message);
        }
    }

    private static final int MOST_EVENTS_AT_ONE_TIME = 1_000_000;

    private final PriorityQueue<Event> events = new PriorityQueue<>();
    private final SplittableRandom random;
    private long nanos;
    private long scheduled;
    private int atThisTime;

    Scheduler(long seed) {
        random = new SplittableRandom(seed);
    }

    public long nanos() {
        return nanos;
    }

    public long millis() {
        return nanos / MILLISECOND;
    }

    /** A stream of chance for one part of the run. What one part draws does not change what the others get. */
    public SplittableRandom newRandom() {
        return random.split();
    }

    public void after(long delayNanos, Runnable action) {
        at(nanos + delayNanos, action);
    }

    void at(long when, Runnable action) {
        events.add(new Event(Math.max(when, nanos), scheduled++, action));
    }

    /** Runs events until the condition holds. An event may call this too. */
    void runUntil(BooleanSupplier done, long longestNanos, String what) {
        long deadline = nanos + longestNanos;
        while (!done.getAsBoolean()) {
            Event next = events.poll();
            if (next == null || next.nanos > deadline) {
                throw new Stuck(what + " did not end within " + longestNanos / SECOND + " s");
            }
            atThisTime = next.nanos == nanos ? atThisTime + 1 : 0;
            if (atThisTime > MOST_EVENTS_AT_ONE_TIME) {
                throw new Stuck("work goes round and round, and no time passes");
            }
            nanos = next.nanos;
            next.action.run();
        }
    }
}
