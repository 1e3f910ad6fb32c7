package io.respool.blocking;

import io.respool.command.BlockingCommand;
import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.feature.Caller;
import io.respool.feature.ClientPart;
import io.respool.feature.Statement;
import io.respool.feature.Suspension;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Slots;
import io.respool.stats.CloseReason;
import io.respool.tracking.Tracking;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One client's blocking command: its timeout, CLIENT UNBLOCK, and what happens if the client goes. */
final class Blocking implements ClientPart {
    private static final long MOVE_REPLY_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    private final Caller client;
    private final Parking parking;
    private final Tracking tracking;

    private @Nullable Parked parked;

    Blocking(Caller client, Parking parking, Tracking tracking) {
        this.client = client;
        this.parking = parking;
        this.tracking = tracking;
        tracking.beforeInvalidation(this::invalidating);
    }

    void block(Command command, Request request) {
        BlockingCommand blocking = BlockingCommand.parse(command, request);
        if (blocking == null) {
            client.forward(command, request);
        } else if (client.deployment().upstreams().isCluster()
                && Slots.of(Keys.of(command, request)) == Slots.SEVERAL) {
            client.reply(Slots.CROSS_SLOT);
        } else {
            Statement statement = new Statement(command, request);
            List<String> reads = tracking.keysRead(List.of(statement));
            client.afterReplies(() -> enter(statement, blocking, reads));
        }
    }

    private void enter(Statement statement, BlockingCommand blocking, List<String> reads) {
        if (client.isGone()) {
            client.closeAfterReplies(CloseReason.CLIENT);
            return;
        }
        client.state().wrote(statement.command().traits(), client.deployment());
        Parked entered = new Parked(statement, blocking, reads);
        parked = entered;
        parking.enter(entered.waiter);
    }

    /** The client's side of a waiter. */
    private final class Parked implements Waiter.Owner {
        private final Suspension suspension = client.suspend().withoutDeadline();
        private final Statement statement;
        private final BlockingCommand blocking;
        private final List<String> reads;
        private final Waiter waiter;
        private @Nullable Runnable releasePushes;
        private boolean waited;

        Parked(Statement statement, BlockingCommand blocking, List<String> reads) {
            this.statement = statement;
            this.blocking = blocking;
            this.reads = reads;
            waiter = new Waiter(this, client.loop(), client.state().session(), blocking);
        }

        @Override
        public void parked() {
            waited = true;
            byte[] timeout = Resp.nullArray(client.state().protocol);
            suspension.block(
                    blocking.timeoutMillis(),
                    error -> parking.release(waiter, error == null ? timeout : error.bytes()));
        }

        @Override
        public boolean answer(byte[] reply) {
            end();
            if (client.isGone() || reply.length == 0) {
                client.closeAfterReplies(CloseReason.DRAIN);
                return false;
            }
            client.reply(reply);
            if (releasePushes != null) {
                releasePushes.run();
            }
            // What it read was not armed, so it must not be cached.
            tracking.invalidate(reads);
            if (!waited) {
                client.served(statement);
                client.deployment().features().sent(client, List.of(statement), false);
            }
            return true;
        }

        @Override
        public void lost() {
            end();
            client.lose();
        }

        private void end() {
            parked = null;
            suspension.resume(() -> {});
        }
    }

    @Override
    public void stopWaiting(boolean gone) {
        if (parked != null) {
            parking.leave(parked.waiter);
            if (gone) {
                client.closeAfterReplies(CloseReason.CLIENT);
            }
        }
    }

    /** Holds an invalidation of a move's destination for a moment, since the move's own reply should come before it. */
    private void invalidating(List<String> keys) {
        Parked current = parked;
        if (current != null
                && current.releasePushes == null
                && keys.stream().anyMatch(key -> key.equals(current.blocking.destination()))) {
            Runnable release = client.pushes().hold();
            current.releasePushes = release;
            client.loop().after(MOVE_REPLY_NANOS, release);
        }
    }

    /** The proxy may be popping as its own user for this one, so it must notice when the right to that is withdrawn. */
    @Override
    public void rightsChanged() {
        Parked current = parked;
        if (current != null && current.waited) {
            client.checkRight(
                    current.statement.command(),
                    current.statement.request(),
                    refusal -> refusal.filter(error -> error.isError("NOPERM"))
                            .ifPresent(error -> parking.release(current.waiter, error.bytes())));
        }
    }
}
