package io.respool.blocking;

import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * One more attempt on all of a waiter's keys as its timeout comes, where Redis may have data that it has not reported.
 * Confined to the waiter's loop.
 */
final class LastLook {
    private static final long BUSY_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    private final Attempts attempts;
    private final WaiterSender sender;
    private final Waiter waiter;
    private final Runnable timeOut;

    /** @param timeOut ends the wait. The caller also runs it in a while, which withdraws an attempt that is still unsent */
    LastLook(Attempts attempts, WaiterSender sender, Runnable timeOut) {
        this.attempts = attempts;
        this.sender = sender;
        this.timeOut = timeOut;
        waiter = sender.waiter();
    }

    /** Whether it would find nothing new, or could not be had. */
    boolean isNeedless() {
        WaitQueue first = waiter.places.get(0).queue;
        return waiter.state() == Waiter.State.BLOCKING
                || waiter.places.stream().allMatch(place -> place.queue.isKeptInformed())
                || !Poller.isReachable(sender.router(), first)
                || (first.consumes
                        && sender.router().topology().owner(first.key).areWritesPaused());
    }

    void start() {
        if (waiter.claim(Waiter.State.TRYING)) {
            tryFrom(0);
        } else if (waiter.state() == Waiter.State.TRYING && !waiter.isCutOff()) {
            // The attempt in flight may be older than the data, or for another key.
            waiter.loop.after(BUSY_RETRY_NANOS, this::start);
        } else {
            timeOut.run();
        }
    }

    private void tryFrom(int start) {
        List<String> keys = waiter.command.keys();
        int end = FirstAttempt.endOfSlice(sender, start, keys.size());
        new Attempt(sender, keys.subList(start, end), attempt -> {
                    if (attempt.taken != null) {
                        attempts.serveWoken(waiter.places.get(0).queue, waiter, attempt.taken, attempt.expiryNanos);
                    } else if (attempt.error != null && attempt.error.isLost() && waiter.command.consumes()) {
                        waiter.fail(attempt.error);
                    } else if (end < keys.size() && !waiter.isCutOff()) {
                        tryFrom(end);
                    } else {
                        timeOut.run();
                        waiter.rest();
                    }
                })
                .send();
    }
}
