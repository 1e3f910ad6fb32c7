package io.respool.blocking;

import io.respool.resp.Reply;
import io.respool.spare.Spares;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A queue's wish to have its first waiter block on Redis itself, on a spare connection. The block has a short timeout
 * and is repeated, so it needs no CLIENT UNBLOCK, which aborts a Redis that has postponed the command.
 * Confined to the home loop.
 */
record RealBlock(Attempts attempts, WaitQueue queue) implements Spares.BlockRequest {

    /** Some servers round a timeout down, and take 0 as for ever. */
    private static final long SHORTEST_MILLIS = 10;

    /** On a busy queue an element comes within this time, and closing the link just as it comes would lose it. */
    private static final long PASS_ON_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    @Override
    public boolean isWanted() {
        return queue.wantsToBlock();
    }

    @Override
    public boolean isUrgent() {
        return queue.hasRivals();
    }

    @Override
    public Spares.@Nullable Block start(Spares.BlockHandle handle) {
        Waiter waiter = queue.claimToBlock();
        if (waiter == null) {
            return null;
        }
        waiter.places.forEach(place -> place.queue.blockBegan(waiter));
        waiter.block = handle;
        boolean rivals = queue.hasRivals();
        waiter.onEndOfWait(() -> {
            if (!waiter.isPastServing() || !waiter.command.consumes()) {
                return;
            }
            if (canPassOn(waiter, rivals)) {
                waiter.loop.after(PASS_ON_NANOS, handle::hangUp);
            } else {
                handle.hangUp();
            }
        });
        LargeReply large = new LargeReply(waiter, UnaryOperator.identity());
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
                large,
                reply -> ended(waiter, reply, large));
    }

    /**
     * Whether what it would get after its client has gone can go to another consumer. Even then the block is soon ended, as
     * the client's own close would have ended it: a move or a group's read cannot be undone, a key that a pop empties loses its
     * time to live, and a huge element cannot be held.
     */
    private static boolean canPassOn(Waiter waiter, boolean rivals) {
        return waiter.command.pops() && (rivals || waiter.places.stream().allMatch(place -> place.queue.size() > 1));
    }

    private void ended(Waiter waiter, Reply reply, LargeReply large) {
        boolean hungUp = reply.isLost() && waiter.isPastServing();
        WaitQueue.Result result = hungUp || reply.isNull()
                ? WaitQueue.Result.EMPTY
                : reply.isError() ? WaitQueue.Result.FAILED : WaitQueue.Result.SERVED;
        if (result == WaitQueue.Result.SERVED) {
            attempts.serveWoken(queue, waiter, Objects.requireNonNullElse(large.head(), reply.bytes()), Map.of());
        } else if (reply.isLost() && waiter.command.consumes()) {
            waiter.fail(reply);
        } else if (reply.isError("WRONGTYPE") && waiter.command.destination() != null) {
            // Redis has offered the element to the next in line, so no later attempt would meet this error.
            waiter.onEndOfWait(() -> {});
            attempts.blameDestination(queue, waiter, wrong -> {
                if (wrong) {
                    waiter.fail(reply);
                } else {
                    waiter.rest();
                }
                leave(waiter, result);
            });
            return;
        } else {
            // After an error the queue makes an ordinary attempt, which tells whether it concerns the client.
            waiter.rest();
        }
        leave(waiter, result);
    }

    private static void leave(Waiter waiter, WaitQueue.Result result) {
        waiter.places.forEach(place -> place.queue.blockEnded(waiter, result));
    }
}
