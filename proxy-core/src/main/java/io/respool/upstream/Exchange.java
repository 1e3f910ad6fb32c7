package io.respool.upstream;

import io.netty.buffer.ByteBuf;
import io.respool.resp.Reply;
import org.jspecify.annotations.Nullable;

/**
 * Whole commands, sent together, and the taker of their replies. It ends with exactly one call of {@link #completed},
 * {@link #notSent} or {@link #lost}, on the loop that it was sent from, and may then be used again.
 */
public abstract class Exchange {
    /** The next in its lane or link. */
    @Nullable
    Exchange next;

    /** Another client's identical read, which gets the same reply. */
    @Nullable
    Exchange follower;

    @Nullable
    Fence fence;

    int commands;
    int repliesOwed;
    int requestBytes;
    long arrivalNanos;
    boolean withdrawn;

    /** Sets how many commands it carries and when they reached the proxy. */
    protected final void prepare(int commandCount, long arrival) {
        commands = commandCount;
        repliesOwed = commandCount;
        arrivalNanos = arrival;
        next = null;
        follower = null;
        fence = null;
    }

    /** Borrows the next bytes of its replies. */
    protected abstract void received(ByteBuf in, int index, int length);

    /** Notes that the reply to its command of that index is an error. */
    protected void failed(int index) {}

    /** How many of its replies have not ended yet. */
    protected final int repliesOwed() {
        return repliesOwed;
    }

    /** Whether an earlier command of its client was lost, so that sending it would leave a hole in their order. */
    protected abstract boolean isCutOff();

    /** Whether, with its replies so far, it turns out to be owed one more. */
    boolean expectsAnotherReply() {
        return false;
    }

    protected abstract void completed();

    /** None of its commands reached Redis. */
    protected abstract void notSent(Reply why);

    /** Its commands may have run, but the connection is gone. */
    protected abstract void lost();

    final void deliver(ByteBuf in, int index, int length) {
        for (Exchange taker = this; taker != null; taker = taker.follower) {
            taker.received(in, index, length);
        }
    }

    final void end(boolean answered) {
        for (Exchange taker = this, following; taker != null; taker = following) {
            following = taker.follower;
            if (answered) {
                taker.completed();
            } else {
                taker.lost();
            }
        }
    }

    /** Ends it unsent, and the identical reads that were to share its reply. */
    public final void refuse(Reply why) {
        for (Exchange taker = this, following; taker != null; taker = following) {
            following = taker.follower;
            taker.notSent(why);
        }
    }
}
