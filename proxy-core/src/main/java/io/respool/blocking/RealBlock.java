package io.respool.blocking;

import io.respool.resp.Reply;
import io.respool.spare.Spares;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A queue's wish to have its first waiter block on Redis itself, on a spare connection. The block has a short timeout
 * and is repeated, so it never has to be interrupted: CLIENT UNBLOCK aborts a Redis that has postponed the command.
 * Confined to the home loop.
 */
record RealBlock(Attempts attempts, WaitQueue queue) implements Spares.Bid {

    /** Some servers round a timeout down, and take 0 as for ever. */
    private static final long SHORTEST_MILLIS = 10;

    @Override
    public boolean isWanted() {
        return queue.wantsToBlock();
    }

    @Override
    public boolean isUrgent() {
        return queue.hasRivals();
    }

    @Override
    public Spares.@Nullable Block start(Runnable hangUp) {
        Waiter waiter = queue.claimToBlock();
        if (waiter == null) {
            return null;
        }
        waiter.queues.forEach(WaitQueue::blockBegan);
        // A pop for a client that has gone is put back. A move or a group's read cannot be, so it is ended as the
        // client's own close would have ended it, which loses nothing.
        waiter.onRelease(() -> {
            if (waiter.isGone() && waiter.command.consumes() && !waiter.command.pops()) {
                hangUp.run();
            }
        });
        long timeout = waiter.command.timeoutMillis();
        long longest = queue.blockMillis();
        long left = timeout == 0
                ? longest
                : timeout - TimeUnit.NANOSECONDS.toMillis(waiter.loop.nanos() - waiter.sinceNanos);
        long millis = Math.max(SHORTEST_MILLIS, Math.min(left, longest));
        return new Spares.Block(
                waiter.session,
                waiter.command.withTimeoutMillis(millis).bytes(),
                millis,
                waiter::isCutOff,
                reply -> ended(waiter, reply));
    }

    private void ended(Waiter waiter, Reply reply) {
        WaitQueue.Result result = reply.isError()
                ? WaitQueue.Result.FAILED
                : reply.isNull() ? WaitQueue.Result.EMPTY : WaitQueue.Result.SERVED;
        if (result == WaitQueue.Result.SERVED) {
            attempts.serveDestination(queue, waiter);
            attempts.serve(waiter, reply.bytes(), Map.of());
        } else if (reply.isLost() && waiter.command.consumes()) {
            waiter.fail(reply);
        } else {
            // After an error the queue makes an ordinary attempt, which tells whether it concerns the client.
            waiter.rest();
        }
        waiter.queues.forEach(each -> each.blockEnded(result));
    }
}
