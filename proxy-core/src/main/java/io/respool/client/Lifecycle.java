package io.respool.client;

import io.netty.channel.Channel;
import io.respool.feature.Lifetime;
import io.respool.metrics.CloseReason;
import io.respool.resp.Resp;

/** How far one client is on its way from open to closed, and why. {@link Departure} decides when it is time. Confined to its loop. */
final class Lifecycle implements Lifetime {
    /** A client only ever moves down this list. */
    enum Phase {
        OPEN,
        /** It is served as usual, and closed at its next moment between requests. */
        DRAINING,
        /** Nothing more is read, but what it has sent is served. */
        FINISHING,
        /** No more commands start. It gets the replies that it is owed. */
        CLOSING,
        /** Its last reply is on its way out. */
        FLUSHING,
        CLOSED
    }

    /** The client, which acts on the phases. */
    interface Owner {
        /** It has reached {@link Phase#CLOSING}. */
        void closing();

        /** It has been closed. The cause is for the log, and may be empty. */
        void closed(CloseReason why, String cause);

        void wake();
    }

    private final Owner owner;
    private final Channel channel;
    private final Output output;
    private final Routes routes;
    private Phase phase = Phase.OPEN;
    private CloseReason reason = CloseReason.CLIENT;
    private String cause = "";

    /** Whether the client has closed its end, which a half-close cannot be told from. */
    private boolean left;

    private volatile boolean cutOff;

    Lifecycle(Owner owner, Channel channel, Output output, Routes routes) {
        this.owner = owner;
        this.channel = channel;
        this.output = output;
        this.routes = routes;
    }

    /** Returns false if it is already there, or further. */
    boolean moveTo(Phase next, CloseReason why) {
        assert channel.eventLoop().inEventLoop();
        if (hasReached(next)) {
            return false;
        }
        phase = next;
        reason = why;
        return true;
    }

    Phase phase() {
        return phase;
    }

    CloseReason reason() {
        return reason;
    }

    boolean hasReached(Phase other) {
        return phase.compareTo(other) >= 0;
    }

    boolean isClosing() {
        return hasReached(Phase.CLOSING);
    }

    @Override
    public boolean isClosed() {
        return phase == Phase.CLOSED;
    }

    @Override
    public boolean isGone() {
        return isClosing() || !channel.isActive();
    }

    @Override
    public boolean isCutOff() {
        return cutOff;
    }

    boolean hasLeft() {
        return left || isClosed();
    }

    void noteLeft() {
        left = true;
    }

    /** Nothing more is sent to Redis for it, and what is unsent is dropped. */
    void sendNoMore() {
        cutOff = true;
        routes.purge();
    }

    /** Nothing more that it has sent will run. */
    void cutOff(CloseReason why) {
        sendNoMore();
        closeAfterReplies(why);
        owner.wake();
    }

    @Override
    public void lose() {
        output.lose(output.reserve(new PendingReply()));
    }

    @Override
    public void closeAfterReplies(CloseReason why) {
        if (moveTo(Phase.CLOSING, why)) {
            owner.closing();
            owner.wake();
        }
    }

    @Override
    public void refuseAndClose(CloseReason why, String text) {
        refuseAndClose(why, Resp.ownError(text), text);
    }

    /** The same, with one text for the client and another for the log. */
    void refuseAndClose(CloseReason why, byte[] error, String logged) {
        cause = logged;
        output.reply(error);
        closeAfterReplies(why);
    }

    void closeForLimit(CloseReason why, String text) {
        if (!isClosed()) {
            cause = text;
            close(why);
        }
    }

    @Override
    public void close(CloseReason why) {
        if (moveTo(Phase.CLOSED, why)) {
            if (why != CloseReason.CLIENT) {
                cutOff(why);
            }
            owner.closed(why, cause);
        }
    }
}
