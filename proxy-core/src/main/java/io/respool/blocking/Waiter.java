package io.respool.blocking;

import io.respool.command.BlockingCommand;
import io.respool.link.Session;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.net.Slicer;
import io.respool.resp.Reply;
import io.respool.spare.Spares;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One client's blocking command, from its first attempt to its answer. It stands in one {@link WaitQueue} for each of
 * its keys, and whichever of them claims it first may send a command for it.
 *
 * <p>Thread-safe. It takes no other lock while it holds its own, so a queue may call it under the queue's lock.
 */
final class Waiter {
    /** The client, called on its own loop. It gets one call of {@link #answer} or {@link #lost}. */
    interface Owner {
        /** Nothing could be had at once, so the waiting has begun. */
        void parked();

        /** Takes the next part of a reply that streams. */
        void stream(byte[] part);

        /** About how many bytes the client has yet to read. Any thread may ask. */
        long unread();

        /**
         * Returns false if the client has gone, so that the reply is not delivered. A reply that has streamed is only
         * ended, and counts as delivered.
         */
        boolean answer(byte[] reply);

        /** A command may have taken something for it, but the reply was lost. */
        void lost();

        /** It has left every queue, and what it did not get is in other hands. */
        void ended();
    }

    enum State {
        /** Its first attempt is under way. */
        ENTERING,
        /** It waits, and nothing is in flight for it. */
        IDLE,
        /** Its twin is in flight. */
        TRYING,
        /** Its own command blocks on Redis. */
        BLOCKING,
        DONE
    }

    /** The answer for a client that is being closed. */
    static final byte[] NO_REPLY = {};

    final Owner owner;
    final Loop loop;
    final Session session;
    final Denials denials;
    final long sinceNanos;

    /** Completes once it has its outcome, and what was popped for it in vain is back on Redis. */
    final CompletableFuture<Void> resolved = new CompletableFuture<>();

    final Countdown unresolved = new Countdown(() -> resolved.complete(null));

    /** These two are fixed while it is entering. */
    final List<WaitLine.Place> places = new ArrayList<>(1);

    BlockingCommand command;

    /** That of its latest real block. */
    volatile Spares.@Nullable BlockHandle block;

    private volatile State state = State.ENTERING;

    /** What it is answered with if the command in flight finds nothing. */
    private volatile byte @Nullable [] verdict;

    private volatile boolean gone;

    // At most one of these is ever set.
    private boolean streaming;
    private boolean answeredEarly;

    private volatile Runnable interrupt = () -> {};

    Waiter(Owner owner, Loop loop, Session session, BlockingCommand command, Denials denials) {
        this.owner = owner;
        this.loop = loop;
        this.session = session;
        this.command = command;
        this.denials = denials;
        sinceNanos = loop.nanos();
    }

    State state() {
        return state;
    }

    private void moveTo(State next, String reason) {
        assert state != State.DONE && (state == State.IDLE || next == State.IDLE || next == State.DONE)
                : state + " cannot become " + next + " because " + reason;
        state = next;
    }

    /** Whether one command may name all its keys. */
    boolean isNarrow() {
        return command.keys().size() <= Slicer.SIZE;
    }

    boolean isGone() {
        return gone;
    }

    /** Whether nothing more may be sent for it. A client that is still there always gets its first attempt. */
    boolean isCutOff() {
        return gone || (verdict != null && state != State.ENTERING);
    }

    /** Takes it, if it is idle, for one command. Whoever gets it must then call {@link #rest}, {@link #serve} or {@link #fail}. */
    synchronized boolean claim(State use) {
        if (state != State.IDLE) {
            return false;
        }
        moveTo(use, "a queue claimed it");
        return true;
    }

    /** Sets how to take back the command in flight, which is tried if the wait is ended meanwhile. */
    void onEndOfWait(Runnable takeBack) {
        interrupt = takeBack;
    }

    /** Lets the reply to the command in flight stream, unless the client can no longer take it. */
    synchronized boolean beginStreaming() {
        streaming = state != State.DONE && !gone && !answeredEarly;
        return streaming;
    }

    /**
     * Whether the client may be answered although its command still blocks on Redis. What that takes later is put back.
     *
     * @param timedOut whether the block's own time is over too. It is then left to end by itself: a Redis that is only
     *     behind could serve it and then see the close, which would lose the element
     */
    synchronized boolean answerEarly(boolean timedOut) {
        answeredEarly = state == State.BLOCKING && !streaming;
        if (answeredEarly && !timedOut) {
            interrupt.run();
        }
        return answeredEarly;
    }

    /** Whether its client would not get what the command in flight takes. */
    synchronized boolean isPastServing() {
        return gone || answeredEarly;
    }

    /** The command in flight found nothing, or may be sent again. */
    synchronized void rest() {
        byte[] reply = verdict;
        boolean first = state == State.ENTERING;
        if (streaming) {
            fail(Reply.LOST);
            return;
        }
        if (reply != null) {
            finish("its wait was ended meanwhile", () -> owner.answer(reply));
            return;
        }
        interrupt = () -> {};
        moveTo(State.IDLE, "nothing was found");
        if (!first) {
            places.forEach(WaitLine.Place::resumed);
        }
        loop.execute(() -> {
            loop.slicer.each(places, place -> place.queue.idle(place), () -> {});
            // Only now, or a push on another loop could miss a client that is reported as blocked.
            if (first) {
                owner.parked();
            }
        });
    }

    /** The command in flight took something. The task runs, on its loop, if the client is no longer there to get it. */
    synchronized void serve(byte[] reply, Runnable undelivered) {
        moveTo(State.DONE, "it was served");
        // The second task runs after the client has acted on a close that was read in the same turn.
        loop.execute(() -> tell(() -> {
            if (!owner.answer(reply)) {
                undelivered.run();
            }
        }));
    }

    /** The command in flight failed in a way that ends the wait. */
    synchronized void fail(Reply error) {
        byte[] reply = verdict != null && error.isPassingError() ? verdict : error.bytes();
        finish("its command failed", error.isLost() ? owner::lost : () -> owner.answer(reply));
    }

    /**
     * Ends the wait with that reply, unless a command in flight succeeds. Returns whether it was still waiting.
     *
     * @param left whether its client has gone
     */
    synchronized boolean endWait(byte[] reply, boolean left) {
        boolean waiting = state != State.DONE && verdict == null && !streaming;
        boolean news = waiting || (left && !gone && state != State.DONE);
        gone |= left;
        verdict = waiting ? reply : verdict;
        if (state == State.IDLE) {
            finish("it was released", () -> owner.answer(reply));
        } else if (news && isCutOff()) {
            interrupt.run();
        }
        return waiting;
    }

    private void finish(String reason, Runnable outcome) {
        moveTo(State.DONE, reason);
        tell(outcome);
    }

    private void tell(Runnable outcome) {
        loop.execute(() -> {
            outcome.run();
            unresolved.start();
            loop.slicer.each(places, place -> place.queue.leave(place), owner::ended);
        });
    }
}
