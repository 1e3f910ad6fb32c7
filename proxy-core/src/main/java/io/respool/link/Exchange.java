package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.respool.command.Command;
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

    /** Another client's identical read, which gets the same reply. It may have a follower in turn. */
    @Nullable
    Exchange follower;

    @Nullable
    Fence fence;

    @Nullable
    RedirectMask mask;

    int commands;
    int repliesOwed;
    int requestBytes;
    int traits;
    long arrivalNanos;

    /** What {@link #hasSmallReplies} said; false if it was not asked. */
    boolean smallReplies;

    private long sentNanos;
    private @Nullable Destination sentTo;

    /** Sets how many commands it carries and when they reached the proxy. */
    protected final void prepare(int commandCount, long arrival) {
        commands = commandCount;
        repliesOwed = commandCount;
        arrivalNanos = arrival;
        traits = 0;
        smallReplies = false;
        next = null;
        follower = null;
        fence = null;
        mask = null;
        sentTo = null;
    }

    /** Borrows the next bytes of its replies. */
    protected abstract void received(ByteBuf in, int index, int length);

    /** Notes that the reply to its command of that index is an error. */
    protected void failed(int index) {}

    /** How many of its replies have not ended yet. */
    protected final int repliesOwed() {
        return repliesOwed;
    }

    /** Whether it must not be written any more, for example because an earlier command of its client was lost. */
    protected abstract boolean isCutOff();

    /** Whether its client has left. It is then still written to a healthy Redis, but not kept through an outage. */
    protected boolean isAbandoned() {
        return false;
    }

    /** The client in whose order it stands; null if it must stay behind everything in its lane. */
    public @Nullable Object sender() {
        return null;
    }

    /** Whether no reply to those bytes, which are its commands, can be much longer than its request. */
    protected boolean hasSmallReplies(ByteBuf in, int index, int length) {
        return false;
    }

    /** Asks to hold more bytes of its replies. After a refusal the rest is skipped, and it ends as lost. */
    protected boolean hold(int bytes) {
        return true;
    }

    /** Says that bytes given to {@link #hold}, whatever it answered, are no longer held. */
    protected void letGo(long bytes) {}

    /** How much of the reply that is arriving its client has yet to read. */
    protected long backlog() {
        return 0;
    }

    /** The node that it was written to; null while it is unsent. */
    public final @Nullable Destination sentTo() {
        return sentTo;
    }

    /** When it was written, if it has been. */
    public final long sentNanos() {
        return sentNanos;
    }

    /** Whether, with its replies so far, it turns out to be owed one more. */
    boolean expectsAnotherReply() {
        return false;
    }

    protected abstract void completed();

    /** None of its commands reached Redis. */
    protected abstract void notSent(Reply why);

    /** Its commands may have run, but their replies will not come. */
    protected abstract void lost();

    /** Whether it must not be written, now that it has been held up by an outage or a pause, or has not. */
    public final boolean isUnwanted(boolean held) {
        return isCutOff() || (held && isAbandoned());
    }

    /** Whether a client still waits for its replies. A pop whose wait has ended is awaited by a client that has stayed. */
    public final boolean isAwaited() {
        return has(Traits.POPS) ? !isAbandoned() : has(Traits.FOR_CLIENT) && !isUnwanted(true);
    }

    /** Marks it as a client's, with those traits. If they call for a fence, that is sent as this user. */
    public final void forClient(int itsTraits, Credentials user) {
        traits = itsTraits | Traits.FOR_CLIENT;
        if (has(Command.FENCED)) {
            fence = new Fence(user, !user.isEchoRefused());
            repliesOwed++;
        }
    }

    public final int commands() {
        return commands;
    }

    public final boolean arrivedBefore(long nanos) {
        return arrivalNanos - nanos < 0;
    }

    public final boolean has(int anyOfTraits) {
        return (traits & anyOfTraits) != 0;
    }

    /** Its commands and those of its followers. */
    final int load() {
        int load = commands;
        for (Exchange taker = follower; taker != null; taker = taker.follower) {
            load++;
        }
        return load;
    }

    final void sent(@Nullable Destination node, long now) {
        for (Exchange taker = this; taker != null; taker = taker.follower) {
            taker.sentTo = node;
            taker.sentNanos = now;
        }
    }

    final void deliver(ByteBuf in, int index, int length) {
        if (mask == null) {
            share(in, index, length);
        } else {
            mask.pass(this, in, index, length);
        }
    }

    final void share(ByteBuf in, int index, int length) {
        for (Exchange taker = this; taker != null; taker = taker.follower) {
            taker.received(in, index, length);
        }
    }

    final void noteError(int index) {
        for (Exchange taker = this; taker != null; taker = taker.follower) {
            taker.failed(index);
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
