package io.respool.client;

import io.netty.channel.Channel;
import io.respool.activity.Usage;
import io.respool.client.Lifecycle.Phase;
import io.respool.feature.Peer;
import io.respool.metrics.CloseReason;
import java.util.concurrent.TimeUnit;

/** Decides when one client is read from, and when it is closed: as it leaves, in a drain, and as its pool stops. Confined to its loop. */
final class Departure {
    /** In a drain, how long a client that never pauses is still read from, and how long a new one has to send something. */
    private static final long LAST_READS_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** In a drain, a client that sent something this recently is closed right after its next reply, where no request can cross the close. */
    private static final long ACTIVE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** A client that has left is served only if what it waits for comes within this time. */
    private static final long LEFT_WAIT_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Peer client;
    private final Channel channel;
    private final Lifecycle lifecycle;
    private final Sequencer sequencer;
    private final Input input;
    private final Output output;
    private final Routes routes;
    private final Usage usage;
    private long drainingSinceNanos;

    Departure(
            Peer client,
            Channel channel,
            Lifecycle lifecycle,
            Sequencer sequencer,
            Input input,
            Output output,
            Routes routes,
            Usage usage) {
        this.client = client;
        this.channel = channel;
        this.lifecycle = lifecycle;
        this.sequencer = sequencer;
        this.input = input;
        this.output = output;
        this.routes = routes;
        this.usage = usage;
    }

    /** The client has closed its end. What it sent is served, unless that would have to wait for Redis. */
    void left() {
        lifecycle.noteLeft();
        client.parts().left();
        if (routes.areDelayed()) {
            // The wait may end before the lanes' next tick.
            routes.purge();
        }
        lifecycle.moveTo(Phase.FINISHING, CloseReason.CLIENT);
    }

    /** Takes it through a drain. Call it at each tick from the client's own moment on. */
    void drain(long now) {
        if (lifecycle.moveTo(Phase.DRAINING, CloseReason.DRAIN)) {
            drainingSinceNanos = now;
        }
        if (now - drainingSinceNanos > (input.size() == 0 ? 1 : 2) * LAST_READS_NANOS) {
            lifecycle.moveTo(Phase.FINISHING, CloseReason.DRAIN);
        }
    }

    /** The pool is stopping: no further command starts. Those that have are answered, or refused if they wait for Redis. */
    void finish() {
        if (routes.areDelayed()) {
            lifecycle.sendNoMore();
        }
        input.discard();
        lifecycle.moveTo(Phase.FINISHING, CloseReason.DRAIN);
    }

    /** Decides whether to go on reading, and whether it is time to close. */
    void settle() {
        if (lifecycle.hasLeft() && !lifecycle.isCutOff() && waitsForOutage()) {
            lifecycle.cutOff(CloseReason.CLIENT);
        }
        if (lifecycle.phase() == Phase.DRAINING || lifecycle.phase() == Phase.FINISHING) {
            stopWaiting(lifecycle.reason() == CloseReason.CLIENT);
            if (!sequencer.isBusy()
                    && input.isStarved()
                    && (lifecycle.phase() == Phase.FINISHING || isBetweenRequests())) {
                lifecycle.closeAfterReplies(lifecycle.reason());
            }
        }
        if (lifecycle.isClosing() && (output.isIdle() || output.isDiscarding())) {
            finishClosing();
        } else if (lifecycle.phase() != Phase.FINISHING && !lifecycle.hasLeft()) {
            // A blocked client is read on regardless, since that is how its going is seen.
            boolean read = input.wantsMore() || sequencer.isBlocked();
            if (read != channel.config().isAutoRead()) {
                channel.config().setAutoRead(read);
            }
        }
    }

    /** Whether a command of the proxy's own making waits for Redis. Lanes see to those that are forwarded. */
    private boolean waitsForOutage() {
        return sequencer.isSuspended()
                && output.isIdle()
                && (client.deployment().isHolding()
                        || client.parts().holdsPausedWrite()
                        || sequencer.waitsSince(client.loop().now() - LEFT_WAIT_NANOS));
    }

    private boolean isBetweenRequests() {
        long quietNanos = client.loop().now() - usage.readNanos;
        boolean goodMoment = usage.commands() == 0
                ? quietNanos > LAST_READS_NANOS
                : usage.readNanos - drainingSinceNanos > 0 || quietNanos > ACTIVE_NANOS;
        return goodMoment
                && output.isIdle()
                && input.size() == 0
                && !client.state().inTransaction();
    }

    /** Ends a blocking command. If the client has gone, it is not given anything more. */
    void stopWaiting(boolean gone) {
        client.parts().stopWaiting(gone);
        sequencer.unblock(null);
    }

    private void finishClosing() {
        CloseReason reason = lifecycle.reason();
        boolean drained = lifecycle.phase() == Phase.FLUSHING && reason == CloseReason.DRAIN && output.backlog() == 0;
        if (!channel.isActive() || (lifecycle.hasLeft() && drained)) {
            lifecycle.close(reason);
        } else if (lifecycle.moveTo(Phase.FLUSHING, reason)) {
            output.closeWhenSent(reason == CloseReason.DRAIN && !lifecycle.hasLeft());
        }
    }

    /** Closes a client that is closing but does not read its last replies. */
    void tick(long now) {
        if (lifecycle.isClosing()
                && output.backlog() > 0
                && output.stuckNanos(now) > client.deployment().upstreams().timeoutNanos()) {
            lifecycle.close(lifecycle.reason());
        }
    }
}
