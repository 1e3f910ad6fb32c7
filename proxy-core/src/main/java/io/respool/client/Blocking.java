package io.respool.client;

import io.respool.command.BlockingCommand;
import io.respool.command.Command;
import io.respool.command.CommandException;
import io.respool.command.Keys;
import io.respool.command.Timeouts;
import io.respool.push.Acknowledgements;
import io.respool.push.Parking;
import io.respool.push.Waiter;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import io.respool.resp.Resp;
import io.respool.route.Slots;
import io.respool.stats.CloseReason;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** One client's blocking command or WAIT: its timeout, CLIENT UNBLOCK, and what happens if the client goes. */
final class Blocking {
    private static final Reply UNBLOCKED = Reply.error("UNBLOCKED client unblocked via CLIENT UNBLOCK");
    private static final long MOVE_REPLY_NANOS = TimeUnit.MILLISECONDS.toNanos(5);
    private static final long LONGEST_TIMER_MILLIS = TimeUnit.DAYS.toMillis(36500);

    private final Client client;

    /** Ends the wait, with that error or else as a timeout, and says whether it was still going on. */
    private @Nullable Predicate<@Nullable Reply> interrupt;

    private @Nullable Parked parked;
    private @Nullable Future<?> timer;
    private boolean waiting;
    private boolean abandoned;
    private int firstWriteGeneration = -1;
    private boolean doubtTold;

    Blocking(Client client) {
        this.client = client;
    }

    boolean isWaiting() {
        return waiting;
    }

    void block(Command command, Request request) {
        BlockingCommand blocking = BlockingCommand.parse(command, request);
        if (blocking == null) {
            client.dispatcher.forward(command, request);
        } else if (client.services.upstreams().isCluster() && Slots.of(Keys.of(command, request)) == Slots.SEVERAL) {
            client.reply(Slots.CROSS_SLOT);
        } else {
            List<String> reads = client.tracking.keysRead(List.of(new Transaction.Queued(command, request, false)));
            client.afterReplies(() -> enter(command, request, blocking, reads));
        }
    }

    private void enter(Command command, Request request, BlockingCommand blocking, List<String> reads) {
        if (client.isGone()) {
            client.closeAfterReplies(CloseReason.CLIENT);
            return;
        }
        wrote(command.traits());
        Parked entered = new Parked(command, request, blocking, reads);
        parked = entered;
        client.services.hub().parking.enter(entered.waiter);
    }

    /** The client's side of a waiter. */
    private final class Parked implements Waiter.Owner {
        private final Parking parking = client.services.hub().parking;
        private final Runnable resume = client.await(() -> {});
        private final long sinceNanos = System.nanoTime();
        private final Command command;
        private final Request request;
        private final BlockingCommand blocking;
        private final List<String> reads;
        private final Waiter waiter;
        private boolean holdsPushes;

        Parked(Command command, Request request, BlockingCommand blocking, List<String> reads) {
            this.command = command;
            this.request = request;
            this.blocking = blocking;
            this.reads = reads;
            waiter = new Waiter(this, client.loop, client.identity.session(), blocking);
        }

        @Override
        public void parked() {
            byte[] timeout = Resp.nullArray(client.identity.protocol);
            begin(
                    blocking.timeoutMillis(),
                    sinceNanos,
                    error -> parking.release(waiter, error == null ? timeout : error.bytes()));
        }

        @Override
        public boolean answer(byte[] reply) {
            boolean immediate = !waiting;
            boolean wanted = !abandoned && !client.isGone();
            end();
            resume.run();
            if (!wanted || reply.length == 0) {
                client.closeAfterReplies(client.worker.isDraining() ? CloseReason.DRAIN : CloseReason.CLIENT);
                return false;
            }
            client.reply(reply);
            releasePushes();
            // What it read was not armed, so it must not be cached.
            client.tracking.invalidate(reads);
            if (immediate) {
                client.worker.activity.answered(client, command.id(), 1, client.readNanos);
                Effects.follow(client, command, request);
            }
            return true;
        }

        void releasePushes() {
            if (holdsPushes) {
                holdsPushes = false;
                client.output.releasePushes();
            }
        }

        @Override
        public void lost() {
            end();
            resume.run();
            client.lose();
        }
    }

    void waitForReplicas(Command command, Request request, boolean inExec) {
        boolean aof = command.is("waitaof");
        long local = aof ? CommandException.integer(request.get(1)) : 0;
        if (local < 0 || local > 1) {
            throw new CommandException("ERR value is out of range, value must between 0 and 1");
        }
        long replicas = CommandException.integer(request.get(request.size() - 2));
        if (aof && replicas < 0) {
            throw new CommandException("ERR value is out of range, must be positive");
        }
        long timeoutMillis = Timeouts.ofMillis(request.get(request.size() - 1));
        client.afterReplies(() -> {
            long since = System.nanoTime();
            Consumer<Reply> answer = client.await(reply -> {
                end();
                client.reply(reply.bytes());
            });
            Acknowledgements acknowledgements = client.services.hub().acknowledgements;
            Acknowledgements.Wait wait = new Acknowledgements.Wait(aof, local, replicas, answer);
            if (takeDoubtOfWrites()) {
                answer.accept(Reply.of(wait.reply(0, 0)));
                return;
            }
            acknowledgements.start(wait);
            begin(timeoutMillis, since, error -> {
                acknowledgements.stop(wait, error);
                return true;
            });
            if (inExec) {
                unblock(false);
            }
        });
    }

    /** Notes commands with those traits, for the sake of a later WAIT. */
    void wrote(int traits) {
        if ((firstWriteGeneration < 0 || doubtTold) && (traits & (Command.WRITES | Command.SCRIPT)) != 0) {
            doubtTold = false;
            firstWriteGeneration = client.services.hub().generation();
        }
    }

    /** Whether a primary may have lost any of its writes since the last WAIT. The doubt stands until it writes again. */
    private boolean takeDoubtOfWrites() {
        doubtTold = firstWriteGeneration >= 0
                && firstWriteGeneration != client.services.hub().generation();
        firstWriteGeneration = doubtTold ? firstWriteGeneration : -1;
        return doubtTold;
    }

    private void begin(long timeoutMillis, long sinceNanos, Predicate<@Nullable Reply> how) {
        waiting = true;
        interrupt = how;
        client.services.roster().blocked().incrementAndGet();
        if (timeoutMillis > 0 && timeoutMillis < LONGEST_TIMER_MILLIS) {
            long left = TimeUnit.MILLISECONDS.toNanos(timeoutMillis) - (System.nanoTime() - sinceNanos);
            timer = client.loop.after(left, () -> unblock(false));
        }
        client.wake();
    }

    private void end() {
        if (waiting) {
            waiting = false;
            client.services.roster().blocked().decrementAndGet();
        }
        if (timer != null) {
            timer.cancel(false);
            timer = null;
        }
        interrupt = null;
        parked = null;
    }

    /** Ends the wait as CLIENT UNBLOCK does, and says whether there was one. */
    boolean unblock(boolean withError) {
        return interrupt != null && interrupt.test(withError ? UNBLOCKED : null);
    }

    /**
     * Ends a wait without a reply, after which the client is closed.
     *
     * @param gone whether the client has gone, so that it must not be given what an attempt in flight takes
     */
    void endIfWaiting(boolean gone) {
        if (parked != null) {
            abandoned |= gone;
            client.services.hub().parking.leave(parked.waiter);
            if (gone) {
                client.closeAfterReplies(CloseReason.CLIENT);
            }
        } else {
            unblock(false);
        }
    }

    /** Holds an invalidation of a move's destination for a moment, since the move's own reply should come before it. */
    void invalidating(List<String> keys) {
        Parked current = parked;
        if (current != null
                && !current.holdsPushes
                && keys.stream().anyMatch(key -> key.equals(current.blocking.destination()))) {
            current.holdsPushes = true;
            client.output.holdPushes();
            client.loop.after(MOVE_REPLY_NANOS, current::releasePushes);
        }
    }

    /** The proxy may be popping as its own user for this one, so it must notice when the right to that is withdrawn. */
    void checkRightsAgain() {
        Parked current = parked;
        if (current != null && waiting) {
            client.identity.checkRight(
                    current.command,
                    current.request,
                    refusal -> refusal.filter(error -> error.isError("NOPERM"))
                            .ifPresent(error -> client.services.hub().parking.release(current.waiter, error.bytes())));
        }
    }
}
