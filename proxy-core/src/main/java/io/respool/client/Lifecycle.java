package io.respool.client;

import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.util.concurrent.TimeUnit;

/** Takes one client from open to closed, and decides when it is read from. Confined to its loop. */
final class Lifecycle {
    /** In a drain, how long a client that never pauses is still read from, and how long a new one has to send something. */
    private static final long LAST_READS_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** In a drain, a client that sent something this recently is closed right after its next reply, where no request can cross the close. */
    private static final long ACTIVE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** A client that has left is served only if what it waits for comes within this time. */
    private static final long LEFT_WAIT_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** A client only ever moves down this list. */
    private enum Phase {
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

    private final Client client;

    private Phase phase = Phase.OPEN;
    private CloseReason reason = CloseReason.CLIENT;
    private long drainingSinceNanos;
    private String cause = "";

    /** Whether the client has closed its end, which a half-close cannot be told from. */
    private boolean left;

    /** Whether nothing more may be sent to Redis for it. Other threads read this. */
    private volatile boolean cutOff;

    Lifecycle(Client client) {
        this.client = client;
    }

    /** Returns false if it is already there, or further. */
    private boolean moveTo(Phase next, CloseReason why) {
        assert client.loop.isCurrent();
        if (hasReached(next)) {
            return false;
        }
        phase = next;
        reason = why;
        return true;
    }

    private boolean hasReached(Phase other) {
        return phase.compareTo(other) >= 0;
    }

    boolean isReading() {
        return !hasReached(Phase.FINISHING);
    }

    boolean isEnding() {
        return phase != Phase.OPEN;
    }

    boolean isClosing() {
        return hasReached(Phase.CLOSING);
    }

    boolean isClosed() {
        return phase == Phase.CLOSED;
    }

    boolean isCutOff() {
        return cutOff;
    }

    boolean hasLeft() {
        return left || isClosed();
    }

    /** The client has closed its end. What it sent is served, unless that would have to wait for Redis. */
    void left() {
        left = true;
        client.parts.left();
        if (client.forwarder.routes.areHeld()) {
            // The wait may end before the lanes' next tick.
            client.forwarder.routes.purge();
        }
        stopReading(CloseReason.CLIENT);
        client.clients.watchBuffersOf(client);
        client.wake();
    }

    /** Nothing more that it has sent will run. */
    void cutOff(CloseReason why) {
        cutOff = true;
        client.forwarder.routes.purge();
        closeAfterReplies(why);
        client.wake();
    }

    /** Whether a command of the proxy's own making waits for Redis. Lanes see to those that are forwarded. */
    private boolean waitsForOutage() {
        return client.sequencer.isSuspended()
                && client.output.isIdle()
                && (client.deployment.isHolding() || client.sequencer.waitsSince(client.loop.now() - LEFT_WAIT_NANOS));
    }

    /** Takes it through a drain. Call it at each tick from the client's own moment on. */
    void drain(long now) {
        if (moveTo(Phase.DRAINING, CloseReason.DRAIN)) {
            drainingSinceNanos = now;
        }
        if (now - drainingSinceNanos > (client.input.size() == 0 ? 1 : 2) * LAST_READS_NANOS) {
            stopReading(CloseReason.DRAIN);
        }
        client.wake();
    }

    /** Serves what it has sent so far, and then closes. */
    void stopReading(CloseReason why) {
        if (moveTo(Phase.FINISHING, why)) {
            client.wake();
        }
    }

    /** The pool is stopping: no further command starts. Those that have are answered, or refused if they wait for Redis. */
    void finish() {
        if (client.forwarder.routes.areHeld()) {
            cutOff = true;
            client.forwarder.routes.purge();
        }
        client.input.discard();
        stopReading(CloseReason.DRAIN);
        client.wake();
    }

    /** Whether it waits for nothing more from Redis. */
    boolean isAnswered() {
        return hasReached(Phase.FLUSHING);
    }

    /** Decides whether to go on reading, and whether it is time to close. */
    void settle() {
        if (left && !cutOff && waitsForOutage()) {
            cutOff(CloseReason.CLIENT);
        }
        if (phase == Phase.DRAINING || phase == Phase.FINISHING) {
            stopWaiting(reason == CloseReason.CLIENT);
            if (!client.sequencer.isBusy()
                    && client.input.isStarved()
                    && (phase == Phase.FINISHING || isBetweenRequests())) {
                closeAfterReplies(reason);
            }
        }
        if (isClosing() && (client.output.isIdle() || client.output.isDiscarding())) {
            finishClosing();
        } else if (phase != Phase.FINISHING && !left) {
            // A blocked client is read on regardless, since that is how its going is seen.
            boolean read = client.input.wantsMore() || client.sequencer.isBlocked();
            if (read != client.channel.config().isAutoRead()) {
                client.channel.config().setAutoRead(read);
            }
        }
    }

    private boolean isBetweenRequests() {
        long quietNanos = client.loop.now() - client.readNanos;
        boolean goodMoment = client.usage.commands() == 0
                ? quietNanos > LAST_READS_NANOS
                : client.readNanos - drainingSinceNanos > 0 || quietNanos > ACTIVE_NANOS;
        return goodMoment && client.output.isIdle() && client.input.size() == 0 && !client.state.inTransaction();
    }

    private void stopWaiting(boolean gone) {
        client.parts.stopWaiting(gone);
        client.sequencer.unblock(null);
    }

    /** Closes a client that is closing but does not read its last replies. */
    void tick(long now) {
        if (isClosing()
                && client.output.backlog() > 0
                && client.output.stuckNanos(now) > client.deployment.upstreams().timeoutNanos()) {
            close(reason);
        }
    }

    /** A command may have run, but its reply will never come. Nothing that the client sent after it may run. */
    void lose(PendingReply reply) {
        client.output.lose(reply);
        cutOff(CloseReason.UPSTREAM_LOST);
    }

    void closeAfterReplies(CloseReason why) {
        if (moveTo(Phase.CLOSING, why)) {
            client.input.discard();
            stopWaiting(true);
            client.wake();
        }
    }

    void refuseAndClose(CloseReason why, String text) {
        cause = text;
        client.output.reply(Resp.ownError(text));
        closeAfterReplies(why);
    }

    void closeForLimit(CloseReason why, String text) {
        if (!isClosed()) {
            cause = text;
            close(why);
        }
    }

    /** Says, for the log, why it is about to be closed. */
    void explain(String text) {
        cause = text;
    }

    private void finishClosing() {
        if (!client.channel.isActive()
                || (left && phase == Phase.FLUSHING && reason == CloseReason.DRAIN && client.output.backlog() == 0)) {
            close(reason);
        } else if (moveTo(Phase.FLUSHING, reason)) {
            client.clients.watchBuffersOf(client);
            client.output.closeWhenSent(reason == CloseReason.DRAIN && !left);
        }
    }

    /** Closes at once, dropping what it is owed. */
    void close(CloseReason why) {
        if (!moveTo(Phase.CLOSED, why)) {
            return;
        }
        if (why != CloseReason.CLIENT) {
            cutOff(why);
            client.clients.roster.log.closed(client, why, cause);
        }
        client.loop.counters.countClosed(why);
        client.input.discard();
        client.output.discard();
        client.channel.close();
        // This may be inside a loop over the very registries that it is to be taken out of.
        client.loop.atEndOfTurn(() -> {
            stopWaiting(true);
            client.parts.end(() -> {});
            client.usage.close();
            client.identity.logOut();
            client.account.close();
            client.clients.remove(client);
        });
    }
}
