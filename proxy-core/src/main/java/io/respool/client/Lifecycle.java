package io.respool.client;

import io.respool.local.ClientInfo;
import io.respool.resp.Resp;
import io.respool.stats.CloseReason;
import java.util.concurrent.TimeUnit;

/** Takes one client from open to closed, and decides when it is read from. Confined to its loop. */
final class Lifecycle {
    /** In a drain, how long a client that never pauses is still read from, and how long a new one has to send something. */
    private static final long LAST_READS_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** In a drain, a client that sent something this recently is closed right after its next reply, where no request can cross the close. */
    private static final long ACTIVE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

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

    /** Decides whether to go on reading, and whether it is time to close. */
    void settle() {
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
        } else if (phase != Phase.FINISHING) {
            // A blocked client is read on regardless, since that is how its going is seen.
            boolean read = client.input.wantsMore() || client.sequencer.isBlocked();
            if (read != client.channel.config().isAutoRead()) {
                client.channel.config().setAutoRead(read);
            }
        }
    }

    private boolean isBetweenRequests() {
        long quietNanos = client.loop.now() - client.readNanos;
        boolean goodMoment = client.commands == 0
                ? quietNanos > LAST_READS_NANOS
                : client.readNanos - drainingSinceNanos > 0 || quietNanos > ACTIVE_NANOS;
        return goodMoment && client.output.isIdle() && client.input.size() == 0 && !client.state.inTransaction();
    }

    private void stopWaiting(boolean gone) {
        client.parts.stopWaiting(gone);
        client.sequencer.unblock(null);
    }

    /** Closes a client that is closing but does not read its last replies. */
    void checkStuck(long now) {
        if (isClosing()
                && client.output.backlog() > 0
                && client.output.stuckNanos(now) > client.deployment.upstreams().timeoutNanos()) {
            close(reason);
        }
    }

    /** A command may have run, but its reply will never come. Nothing that the client sent after it may run. */
    void lose(PendingReply reply) {
        cutOff = true;
        client.output.lose(reply);
        closeAfterReplies(CloseReason.UPSTREAM_LOST);
        client.wake();
    }

    void closeAfterReplies(CloseReason why) {
        if (moveTo(Phase.CLOSING, why)) {
            client.input.discard();
            stopWaiting(true);
            client.wake();
        }
    }

    void refuseAndClose(CloseReason why, String cause) {
        log(why, cause);
        client.output.reply(Resp.ownError(cause));
        closeAfterReplies(why);
    }

    void closeForLimit(CloseReason why, String cause) {
        if (!isClosed()) {
            log(why, cause);
            close(why);
        }
    }

    private void log(CloseReason why, String cause) {
        client.deployment
                .upstreams()
                .log()
                .warn(why.label(), "closed client " + ClientInfo.describe(client) + ": " + cause);
    }

    private void finishClosing() {
        if (!client.channel.isActive()) {
            close(reason);
        } else if (moveTo(Phase.FLUSHING, reason)) {
            client.clients.watchBuffersOf(client);
            client.output.closeWhenSent();
        }
    }

    /** Closes at once, dropping what it is owed. */
    void close(CloseReason why) {
        if (!moveTo(Phase.CLOSED, why)) {
            return;
        }
        client.loop.counters.countClosed(why);
        client.input.discard();
        client.output.discard();
        client.channel.close();
        // This may be inside a loop over the very registries that it is to be taken out of.
        client.loop.atEndOfTurn(() -> {
            stopWaiting(true);
            client.parts.end(() -> {});
            client.identity.logOut();
            client.account.close();
            client.clients.remove(client);
        });
    }
}
