package io.respool.client;

import io.respool.feature.Replies;
import io.respool.feature.Sequence;
import io.respool.feature.Suspension;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import java.util.ArrayDeque;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Decides when one client's next command may start: once every {@link Suspension} has ended, and the steps queued behind
 * them have run. Confined to its client's loop, but for resuming.
 */
final class Sequencer implements Sequence {
    private static final long LONGEST_TIMER_MILLIS = TimeUnit.DAYS.toMillis(36500);

    /** The client, as far as it matters here. */
    interface Owner {
        /** Runs the last step of a suspension, and goes on with whatever may start then. */
        void resume(Runnable step);

        /** It has begun, or ceased, to wait in a blocking command. */
        void blocked(boolean blocked);

        Replies replies();
    }

    private final Loop loop;
    private final Owner owner;

    private @Nullable ArrayDeque<Runnable> steps;
    private @Nullable Wait blocking;
    private int suspensions;
    private int withoutDeadline;
    private long changedNanos;

    Sequencer(Loop loop, Owner owner) {
        this.loop = loop;
        this.owner = owner;
    }

    @Override
    public Suspension suspend() {
        assert loop.isCurrent();
        suspensions++;
        changedNanos = loop.now();
        return new Wait();
    }

    @Override
    public void afterReplies(Runnable step) {
        if (owner.replies().isIdle()) {
            step.run();
        } else {
            owner.replies().afterOwed(await(step));
        }
    }

    @Override
    public void then(Runnable step) {
        assert loop.isCurrent();
        if (steps == null) {
            steps = new ArrayDeque<>(4);
        }
        steps.add(step);
    }

    /** Takes the next step, if one may run now. */
    @Nullable
    Runnable nextStep() {
        return suspensions > 0 || steps == null ? null : steps.poll();
    }

    boolean isSuspended() {
        return suspensions > 0;
    }

    /** Whether the current command is not over yet. */
    boolean isBusy() {
        return suspensions > 0 || (steps != null && !steps.isEmpty());
    }

    boolean isBlocked() {
        return blocking != null;
    }

    /** Whether a suspension that has a deadline has waited since before that time. */
    boolean waitsSince(long nanos) {
        return suspensions > 0 && withoutDeadline == 0 && changedNanos - nanos < 0;
    }

    /** Ends a blocking command with that error, or else as a timeout, and says whether there was one. */
    boolean unblock(@Nullable Reply error) {
        return blocking != null && blocking.interrupt.test(error);
    }

    private final class Wait implements Suspension {
        private final long sinceNanos = changedNanos;
        private Predicate<@Nullable Reply> interrupt = error -> false;
        private @Nullable Future<?> timer;
        private boolean hasDeadline = true;

        @Override
        public void resume(Runnable step) {
            loop.execute(() -> {
                suspensions--;
                withoutDeadline -= hasDeadline ? 0 : 1;
                changedNanos = loop.now();
                if (timer != null) {
                    timer.cancel(false);
                }
                if (blocking == this) {
                    blocking = null;
                    owner.blocked(false);
                }
                owner.resume(step);
            });
        }

        @Override
        public Suspension withoutDeadline() {
            withoutDeadline += hasDeadline ? 1 : 0;
            hasDeadline = false;
            return this;
        }

        @Override
        public void block(long timeoutMillis, Predicate<@Nullable Reply> how) {
            withoutDeadline();
            interrupt = how;
            blocking = this;
            if (timeoutMillis > 0 && timeoutMillis < LONGEST_TIMER_MILLIS) {
                timer = loop.after(
                        sinceNanos + TimeUnit.MILLISECONDS.toNanos(timeoutMillis) - loop.nanos(), () -> unblock(null));
            }
            owner.blocked(true);
        }
    }
}
