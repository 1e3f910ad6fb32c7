package io.respool.blocking;

import io.respool.connection.Upstreams;
import io.respool.lane.Lane;
import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.spare.Spares;
import io.respool.tracking.Arming;
import io.respool.tracking.KeyTracker;
import io.respool.tracking.TableShare;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Does on Redis what the wait queues decide, and tells each waiter what came of it. Thread-safe. */
final class Attempts implements WaitQueue.Driver {
    private static final Reply DEMOTED =
            Reply.error("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)");
    private static final Reply GROUP_GONE =
            Reply.error("NOGROUP the consumer group this client was blocked on no longer exists");
    private static final Reply STREAM_GONE = Reply.error("UNBLOCKED the stream key no longer exists");

    private final Router router;
    private final Upstreams upstreams;
    private final KeyTracker tracker;
    private final Spares spares;
    private final WaitQueues queues;
    private final Leftovers leftovers;
    private final QueueFigures figures;

    Attempts(
            Router router,
            KeyTracker tracker,
            Spares spares,
            WaitQueues queues,
            Leftovers leftovers,
            QueueFigures figures) {
        this.router = router;
        this.tracker = tracker;
        this.spares = spares;
        this.queues = queues;
        this.leftovers = leftovers;
        this.figures = figures;
        upstreams = router.upstreams();
    }

    /** Serves a new waiter at once if Redis can, unless its keys are known to be empty. Call it on the waiter's loop. */
    void enter(Waiter waiter) {
        new FirstAttempt(this, new WaiterSender(router, waiter, waiter.loop, null)).start();
    }

    WaitQueue join(Waiter waiter, String key) {
        return queues.join(waiter, key, this);
    }

    @Override
    public void arm(WaitQueue queue) {
        tracker.arm(
                TableShare.BLOCKING,
                router.topology().owner(queue.key),
                queue.db,
                List.of(queue.key),
                List.of(Resp.command("TYPE", queue.key)),
                arming -> queue.armed(
                        arming.result() == Arming.Result.ARMED ? arming.last().text() : null));
    }

    @Override
    public void requestBlock(WaitQueue queue) {
        if (queue.hasRivals() || !queues.isCrowded()) {
            spares.requestBlock(router.topology().owner(queue.key), new RealBlock(this, queue));
        }
    }

    @Override
    public void attempt(WaitQueue queue, List<Waiter> waiters, @Nullable Lane lane) {
        // One loop sends them all, so that they reach Redis in their order.
        Loop loop = currentLoopOr(waiters.get(0).loop);
        Runnable send = () -> waiters.forEach(waiter -> attempt(queue, new WaiterSender(router, waiter, loop, lane)));
        if (loop.isCurrent()) {
            send.run();
        } else {
            loop.execute(send);
        }
    }

    private Loop currentLoopOr(Loop other) {
        for (Loop loop : upstreams.loops()) {
            if (loop.isCurrent()) {
                return loop;
            }
        }
        return other;
    }

    private void attempt(WaitQueue queue, WaiterSender sender) {
        Waiter waiter = sender.waiter();
        boolean allKeys = waiter.isNarrow() && upstreams.server().release().rerunsWokenCommands();
        new Attempt(sender, allKeys ? waiter.command.keys() : List.of(queue.key), attempt -> {
                    if (attempt.error != null) {
                        failed(
                                queue,
                                new WaiterSender(router, waiter, sender.loop(), null),
                                attempt.keys,
                                attempt.error);
                    } else if (attempt.taken != null) {
                        serveWoken(queue, waiter, attempt.taken, attempt.expiryNanos);
                        queue.attempted(WaitQueue.Result.SERVED);
                    } else {
                        end(queue, waiter, null, WaitQueue.Result.EMPTY);
                    }
                })
                .send();
    }

    /** Gives the waiter what was taken for it. */
    void serve(Waiter waiter, byte[] reply, Map<String, Long> expiryNanos) {
        String key = waiter.command.source(Reply.of(reply));
        tracker.markBusy(key);
        figures.served(waiter.session.db(), key, waiter.command.type());
        WaitQueue queue = waiter.state() == Waiter.State.ENTERING ? queues.find(waiter, key) : null;
        if (queue != null) {
            queue.won();
        }
        leftovers.deliver(waiter, key, reply, expiryNanos.get(key));
    }

    /** The same, for a waiter that has waited in that queue. */
    void serveWoken(WaitQueue queue, Waiter waiter, byte[] reply, Map<String, Long> expiryNanos) {
        serveDestination(queue, waiter);
        serve(waiter, reply, expiryNanos);
    }

    /** A move wakes the waiters on its destination, and whoever waits for this queue to be served waits for them too. */
    private void serveDestination(WaitQueue queue, Waiter mover) {
        String destination = mover.command.destination();
        if (destination != null && queues.isWanted(destination)) {
            List<Countdown> held = queue.holdPushers();
            Countdown served = new Countdown(() -> held.forEach(Countdown::partDone));
            queues.on(destination).forEach(next -> next.settle(served));
            served.start();
        }
    }

    /** Decides whether the error of an attempt ends the wait, as it would have on Redis. */
    private void failed(WaitQueue queue, WaiterSender sender, List<String> keys, Reply error) {
        Waiter waiter = sender.waiter();
        if (error.isLost()) {
            end(queue, waiter, queue.consumes ? error : null, WaitQueue.Result.EMPTY);
        } else if (Refusal.of(error) == Refusal.READONLY && !router.followsFailover()) {
            end(queue, waiter, DEMOTED, WaitQueue.Result.FAILED);
        } else if (WaiterSender.isRefusedForNow(error)) {
            // What was withdrawn for one waiter is still there for the next.
            end(queue, waiter, null, waiter.isCutOff() ? WaitQueue.Result.FAILED : WaitQueue.Result.EMPTY);
        } else if (queue.isGroup()
                && !error.isError("NOPERM")
                && !upstreams.server().release().rerunsWokenCommands()) {
            askType(
                    queue,
                    sender,
                    type -> end(
                            queue,
                            waiter,
                            type.isError() ? error : type.text().equals(queue.type) ? GROUP_GONE : STREAM_GONE,
                            WaitQueue.Result.FAILED));
        } else if (queue.isGroup() || !error.isError("WRONGTYPE")) {
            end(queue, waiter, error, WaitQueue.Result.FAILED);
        } else if (waiter.command.destination() != null) {
            blameDestination(
                    queue, waiter, wrong -> end(queue, waiter, wrong ? error : null, WaitQueue.Result.WRONG_TYPE));
        } else if (keys.size() == 1) {
            end(queue, waiter, null, WaitQueue.Result.WRONG_TYPE);
        } else {
            // If this key has the right type, it is another key that is wrong.
            askType(
                    queue,
                    sender,
                    type -> end(
                            queue, waiter, type.text().equals(queue.type) ? error : null, WaitQueue.Result.WRONG_TYPE));
        }
    }

    /**
     * Finds whether a move's WRONGTYPE was for its destination, which ends the wait, and not for its source, which does not.
     * The source may be empty by now, since the next waiter gets the element.
     */
    void blameDestination(WaitQueue queue, Waiter mover, Consumer<Boolean> wrong) {
        String destination = Objects.requireNonNull(mover.command.destination());
        WaiterSender sender = new WaiterSender(router, mover, currentLoopOr(mover.loop), null);
        Predicate<Reply> fits =
                type -> type.text().equals(queue.type) || type.text().equals("none");
        sender.loop()
                .execute(() -> sender.send("TYPE", destination, Resp.command("TYPE", destination), 0, type -> {
                    if (type.isError() || fits.test(type)) {
                        wrong.accept(false);
                    } else {
                        askType(queue, sender, source -> wrong.accept(fits.test(source)));
                    }
                }));
    }

    private static void askType(WaitQueue queue, WaiterSender sender, Consumer<Reply> type) {
        sender.send("TYPE", queue.key, Resp.command("TYPE", queue.key), 0, type);
    }

    /** Ends an attempt that took nothing: with that error for the waiter, or else with that result for the queue. */
    private static void end(WaitQueue queue, Waiter waiter, @Nullable Reply error, WaitQueue.Result result) {
        if (error == null) {
            waiter.rest();
        } else {
            waiter.fail(error);
        }
        queue.attempted(error == null || error.isLost() ? result : WaitQueue.Result.FAILED);
    }
}
