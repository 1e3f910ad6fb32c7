package io.respool.upstream;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import org.jspecify.annotations.Nullable;

/**
 * Whole commands, sent together, and the taker of their replies. It ends with exactly one call of {@link #completed}
 * or {@link #lost}, on the loop that it was sent from, and may then be used again.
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

    /** Answers each of its commands, none of which was sent, with that error. */
    public final void refuse(byte[] error) {
        ByteBuf reply = Unpooled.wrappedBuffer(error);
        for (int i = 0; i < commands; i++) {
            failed(i);
            deliver(reply, 0, error.length);
        }
        end(true);
    }
}
