package io.respool.blocking;

import io.respool.command.BlockingCommand;
import io.respool.command.Command;
import io.respool.feature.Caller;
import io.respool.feature.ClientPart;
import io.respool.feature.Deployment;
import io.respool.feature.PartialReply;
import io.respool.feature.Statement;
import io.respool.feature.Suspension;
import io.respool.link.Session;
import io.respool.metrics.CloseReason;
import io.respool.net.Times;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Slots;
import io.respool.spare.Spares;
import io.respool.tracking.Tracking;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One client's half of its blocking commands: the timeout, CLIENT UNBLOCK, the memory held, and its leaving. Confined to its loop. */
final class BlockedClient implements ClientPart {
    private static final long MOVE_REPLY_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    /** How long a timeout is put off at most for a last look that cannot be sent. */
    private static final long LAST_LOOK_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** What a waiter costs on the heap beside its request, and what each of its keys does, with a queue of its own. */
    private static final long WAITER_BYTES = 512;

    private static final long KEY_BYTES = 768;

    private final Caller client;
    private final Deployment deployment;
    private final Attempts attempts;
    private final WaitQueues queues;
    private final Tracking tracking;

    private Denials denials = new Denials();
    private @Nullable Session deniedIn;
    private @Nullable Wait current;

    BlockedClient(Caller client, Deployment deployment, Attempts attempts, WaitQueues queues, Tracking tracking) {
        this.deployment = deployment;
        this.client = client;
        this.attempts = attempts;
        this.queues = queues;
        this.tracking = tracking;
        tracking.beforeInvalidation(this::invalidating);
    }

    void block(Command command, Request request) {
        BlockingCommand blocking = BlockingCommand.parse(command, request);
        if (blocking == null) {
            client.dispatch().forward(command, request);
        } else if (deployment.router().slot(command, request) == Slots.SEVERAL) {
            client.reply(Slots.CROSS_SLOT);
        } else {
            Statement statement = new Statement(command, request);
            List<String> reads = tracking.keysRead(List.of(statement));
            client.sequence().afterReplies(() -> enter(statement, blocking, reads));
        }
    }

    private void enter(Statement statement, BlockingCommand blocking, List<String> reads) {
        // The request counts twice: it is kept as bytes and as parsed strings.
        long bytes = WAITER_BYTES
                + 2L * statement.request().bytes().length
                + KEY_BYTES * blocking.keys().size();
        if (client.lifetime().isGone() || !client.account().charge(bytes)) {
            client.lifetime()
                    .closeAfterReplies(client.lifetime().isGone() ? CloseReason.CLIENT : CloseReason.BUFFER_LIMIT);
            return;
        }
        if (client.state().session() != deniedIn) {
            deniedIn = client.state().session();
            denials = new Denials();
        }
        client.state().wrote(statement.command().traits(), deployment);
        queues.count(1);
        Wait wait = new Wait(statement, blocking, reads, bytes);
        current = wait;
        attempts.enter(wait.waiter);
    }

    /** The client's side of one waiter. It is the current one until the client has been answered. */
    private final class Wait implements Waiter.Owner {
        private final Suspension suspension = client.sequence().suspend().withoutDeadline();
        private final Statement statement;
        private final List<String> reads;
        private final Waiter waiter;
        private final long bytes;

        private @Nullable Runnable releasePushes;
        private @Nullable PartialReply streamed;
        private @Nullable Future<?> timer;
        private boolean waited;
        private boolean timedOut;

        Wait(Statement statement, BlockingCommand blocking, List<String> reads, long bytes) {
            this.statement = statement;
            this.reads = reads;
            this.bytes = bytes;
            waiter = new Waiter(this, client.loop(), client.state().session(), blocking, denials);
        }

        @Override
        public void parked() {
            waited = true;
            byte[] timeout = Resp.nullArray(client.state().protocol);
            suspension.block(0, error -> endWait(error == null ? timeout : error.bytes()));
            long nanos = TimeUnit.MILLISECONDS.toNanos(waiter.command.timeoutMillis());
            if (nanos > 0 && nanos < Long.MAX_VALUE / 2 && current == this) {
                timer = client.loop().after(waiter.sinceNanos - client.loop().nanos() + nanos, () -> timeOut(timeout));
            }
        }

        private void timeOut(byte[] reply) {
            timedOut = true;
            WaiterSender sender = new WaiterSender(deployment.router(), waiter, waiter.loop, null);
            LastLook look = new LastLook(attempts, sender, () -> endWait(reply));
            if (look.isNeedless()) {
                endWait(reply);
            } else {
                timer = client.loop().after(LAST_LOOK_NANOS, () -> endWait(reply));
                look.start();
            }
        }

        private boolean endWait(byte[] reply) {
            boolean ended = waiter.endWait(reply, false);
            // Redis may have postponed the block, as in a write pause.
            if (ended
                    && waiter.state() == Waiter.State.BLOCKING
                    && (waiter.command.pops() || !waiter.command.consumes())) {
                Runnable answerEarly = () -> {
                    if (waiter.answerEarly(timedOut)) {
                        answer(reply);
                    }
                };
                client.loop().after(Times.LATE_TIMEOUT, () -> {
                    Spares.BlockHandle block = waiter.block;
                    if (block != null && timedOut) {
                        block.ifStillBlocked(() -> client.loop().execute(answerEarly));
                    } else {
                        answerEarly.run();
                    }
                });
            }
            return ended;
        }

        @Override
        public void stream(byte[] part) {
            if (current == this) {
                streamed = streamed == null ? client.replies().inParts() : streamed;
                markIfTaken();
                streamed.add(part);
            }
        }

        private void markIfTaken() {
            if (waiter.command.consumes()) {
                client.account().setOnlyCopy(true);
            }
        }

        @Override
        public long unread() {
            return client.lifetime().isCutOff() ? 0 : client.account().held() - bytes;
        }

        @Override
        public boolean answer(byte[] reply) {
            if (!resume()) {
                return false;
            }
            if (streamed != null) {
                streamed.finish();
            } else if (client.lifetime().isGone() || reply == Waiter.NO_REPLY) {
                client.lifetime().closeAfterReplies(CloseReason.DRAIN);
                return false;
            } else {
                markIfTaken();
                client.reply(reply);
            }
            if (releasePushes != null) {
                releasePushes.run();
            }
            // These keys were read without being armed, so a tracking client is told not to cache them.
            tracking.invalidate(reads);
            if (!waited) {
                client.replies().served(statement);
                deployment.features().sent(client, List.of(statement), false);
            }
            return true;
        }

        @Override
        public void lost() {
            if (!resume()) {
                return;
            }
            if (streamed != null) {
                streamed.lose();
            } else if (!client.lifetime().isGone()) {
                client.lifetime().lose();
            }
        }

        /** Lets the client go on, and returns false if it already has. */
        private boolean resume() {

            if (current != this) {
                return false;
            }
            current = null;
            if (timer != null) {
                timer.cancel(false);
            }
            suspension.resume(() -> {});
            return true;
        }

        @Override
        public void ended() {
            client.account().release(bytes);
            queues.count(-1);
        }
    }

    @Override
    public void stopWaiting(boolean gone) {
        if (current != null) {
            current.waiter.endWait(Waiter.NO_REPLY, gone);
            if (gone) {
                client.lifetime().closeAfterReplies(CloseReason.CLIENT);
            }
        }
    }

    /** Holds an invalidation of a move's destination for a moment, since the move's own reply should come before it. */
    private void invalidating(List<String> keys) {
        Wait wait = current;
        if (wait != null
                && wait.releasePushes == null
                && keys.stream().anyMatch(key -> key.equals(wait.waiter.command.destination()))) {
            Runnable release = client.replies().holdPushes();
            wait.releasePushes = release;
            client.loop().after(MOVE_REPLY_NANOS, release);
        }
    }

    /** The proxy may be popping as its own user for this one, so it must notice when the right to that is withdrawn. */
    @Override
    public void rightsChanged() {
        Wait wait = current;
        if (wait != null && wait.waited) {
            client.dispatch()
                    .checkRight(
                            wait.statement.command(),
                            wait.statement.request(),
                            refusal -> refusal.filter(error -> error.isError("NOPERM"))
                                    .ifPresent(error -> wait.waiter.endWait(error.bytes(), false)));
        }
    }
}
