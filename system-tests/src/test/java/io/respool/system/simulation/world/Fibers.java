package io.respool.system.simulation.world;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * Lets clients be written with blocking calls. A fiber is a thread that runs only while the scheduler waits for it, so
 * the order of all steps is still the scheduler's.
 */
public final class Fibers implements AutoCloseable {
    /** Unwinds a fiber that is still waiting when the run ends. */
    private static final class Ended extends Error {}

    /** One of them. */
    public final class Fiber {
        private final Thread thread;
        private final Alarm alarm = new Alarm(scheduler, this::resume);
        private boolean done;

        private Fiber(String name, Runnable work) {
            thread = new Thread(() -> live(work), name);
            thread.setDaemon(true);
        }

        private void live(Runnable work) {
            try {
                awaitTurn();
                work.run();
            } catch (Ended expected) {
                // The run is over.
            } catch (RuntimeException | Error e) {
                failure = failure == null ? e : failure;
            }
            done = true;
            yieldTurn();
        }

        private void resume() {
            if (!done) {
                running = this;
                LockSupport.unpark(thread);
                while (running != null) {
                    LockSupport.park();
                }
            }
        }

        private void yieldTurn() {
            running = null;
            LockSupport.unpark(home);
        }

        private void awaitTurn() {
            while (running != this) {
                LockSupport.park();
            }
            if (ended) {
                throw new Ended();
            }
        }

        /** Has it test what it is waiting for. */
        void wake() {
            alarm.ringAfter(0);
        }

        public boolean isDone() {
            return done;
        }
    }

    private final Scheduler scheduler;
    private final Thread home = Thread.currentThread();
    private final List<Fiber> all = new ArrayList<>();
    private volatile Fiber running;
    private Throwable failure;
    private boolean ended;

    Fibers(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    public Fiber start(String name, Runnable work) {
        Fiber fiber = new Fiber(name, work);
        all.add(fiber);
        fiber.thread.start();
        fiber.wake();
        return fiber;
    }

    Fiber current() {
        return running;
    }

    /** What the first fiber to fail threw; null if none has. */
    Throwable failure() {
        return failure;
    }

    public void sleep(long nanos) {
        await(() -> false, nanos);
    }

    /** Waits until the condition holds, and says whether that came in time. It is tested when the fiber is woken. */
    boolean await(BooleanSupplier condition, long longestNanos) {
        Fiber fiber = running;
        long deadline = scheduler.nanos() + longestNanos;
        while (!condition.getAsBoolean()) {
            if (ended) {
                throw new Ended();
            }
            if (scheduler.nanos() >= deadline) {
                return false;
            }
            fiber.alarm.ringAfter(deadline - scheduler.nanos());
            fiber.yieldTurn();
            fiber.awaitTurn();
        }
        return true;
    }

    /** The same, for a condition that nothing announces. */
    public boolean poll(BooleanSupplier condition, long longestNanos) {
        long deadline = scheduler.nanos() + longestNanos;
        for (long pause = Scheduler.MILLISECOND; !condition.getAsBoolean(); pause += pause / 4) {
            if (scheduler.nanos() >= deadline) {
                return false;
            }
            sleep(Math.min(pause, 100 * Scheduler.MILLISECOND));
            pause = Math.min(pause, Scheduler.SECOND);
        }
        return true;
    }

    @Override
    public void close() {
        ended = true;
        List.copyOf(all).forEach(Fiber::resume);
    }
}
