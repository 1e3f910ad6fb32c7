package io.respool.blocking;

import io.respool.command.Server;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Delivery;
import io.respool.route.Router;
import io.respool.spare.Spares;
import io.respool.upstream.Control;
import io.respool.upstream.Lane;
import io.respool.upstream.Node;
import io.respool.upstream.Session;
import io.respool.upstream.Upstreams;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Sends the commands that parking needs, from whichever loop is running. Callbacks never run within the call. */
final class Attempts {
    private static final long UNDO_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final Router router;
    private final Upstreams upstreams;
    private final Spares spares;
    private final AtomicInteger inFlight = new AtomicInteger();
    private final Deque<Runnable> undoing = new ConcurrentLinkedDeque<>();
    private volatile boolean polling;

    Attempts(Router router, Spares spares) {
        this.router = router;
        this.spares = spares;
        upstreams = router.upstreams();
    }

    /**
     * Sends a command on behalf of a waiter, whose right to block on that key has been checked. If its user may not run
     * this command, though it may use the database, the proxy's own does.
     *
     * @param lane where it goes; null for any lane to the key's node
     */
    void send(Waiter waiter, String key, byte[] command, @Nullable Lane lane, Consumer<Reply> callback) {
        boolean asProxy = waiter.twinDenied;
        Session session = asProxy ? waiter.session.as(upstreams.ownCredentials()) : waiter.session;
        inFlight.incrementAndGet();
        Delivery delivery =
                Delivery.of(router, currentLoop(), session, router.topology().slot(key), command, reply -> {
                    if (reply.isError("NOPERM")
                            && !reply.isError(Server.DATABASE_DENIED)
                            && !asProxy
                            && router.topology().firstPrimary().control().isPrivileged()) {
                        waiter.twinDenied = true;
                        send(waiter, key, command, null, callback);
                    } else {
                        callback.accept(reply);
                    }
                    // By then, whatever this answer leads to has been sent.
                    waiter.loop.execute(inFlight::decrementAndGet);
                });
        waiter.interrupt = delivery::withdraw;
        if (lane == null) {
            delivery.send();
        } else {
            delivery.send(lane);
        }
    }

    boolean isIdle() {
        return inFlight.get() == 0;
    }

    private Loop currentLoop() {
        for (Loop loop : upstreams.loops()) {
            if (loop.isCurrent()) {
                return loop;
            }
        }
        throw new IllegalStateException("not on an event loop");
    }

    /**
     * Puts back what was taken for a waiter that has gone. What is put back in one turn goes in reverse, which restores
     * the order. A push that Redis refuses for now leads to the retry; one that may have run is not repeated.
     */
    void undo(Waiter waiter, String key, byte[] command, Runnable retry) {
        inFlight.incrementAndGet();
        undoing.push(() -> send(waiter, key, command, null, reply -> {
            boolean later = isRefusedForNow(reply) && !upstreams.isStopping();
            if (reply.isError()) {
                upstreams
                        .log()
                        .warn(
                                "undo",
                                "%s put back an element of '%s' that was popped for a client that left: %s"
                                        .formatted(
                                                later ? "still trying to" : "could not",
                                                Resp.printable(key),
                                                reply.text()));
            }
            if (later) {
                currentLoop().after(UNDO_RETRY_NANOS, () -> {
                    retry.run();
                    inFlight.decrementAndGet();
                });
            } else {
                inFlight.decrementAndGet();
            }
        }));
        currentLoop().execute(() -> {
            for (Runnable push; (push = undoing.poll()) != null; ) {
                push.run();
            }
        });
    }

    /** Whether the command did not run, for a reason that should pass. */
    static boolean isRefusedForNow(Reply reply) {
        return !reply.isLost()
                && (reply.isPassingError()
                        || Stream.of("OOM ", "CLUSTERDOWN ", "NOREPLICAS ", "MISCONF ", "READONLY ")
                                .anyMatch(reply::isError));
    }

    /**
     * Has Redis report the key's next change, and gives its type: nothing if Redis cannot answer just now, and
     * an empty string if it will not.
     */
    void arm(WaitQueue queue, Consumer<Optional<String>> type) {
        List<byte[]> commands = new ArrayList<>(List.of(Resp.select(queue.db)));
        Control control = router.topology().owner(queue.key).control();
        byte[] read = Resp.command("TYPE", queue.key);
        commands.addAll(control.trackingRefusal() == null ? Control.armed(read) : List.of(read));
        control.send(commands, replies -> {
            Reply failure = replies.stream().filter(Reply::isError).findFirst().orElse(control.trackingRefusal());
            if (failure != null && Delivery.isRedirect(failure)) {
                router.requestRefresh();
            } else if (failure != null && (!failure.isPassingError() || !control.isPrivileged())) {
                polling(failure);
            }
            boolean failed = replies.stream().anyMatch(Reply::isError);
            boolean later = failed && failure != null && failure.isPassingError() && control.isPrivileged();
            type.accept(
                    later
                            ? Optional.empty()
                            : Optional.of(
                                    failed
                                            ? ""
                                            : replies.get(replies.size() - 1).text()));
        });
    }

    /** Whether Redis has denied the tracking that wakes waiters. */
    boolean isPolling() {
        return polling;
    }

    private void polling(Reply refusal) {
        if (!polling) {
            polling = true;
            upstreams
                    .log()
                    .warn(
                            "polling",
                            "blocked clients are woken by polling, since the proxy cannot track keys: "
                                    + refusal.text());
        }
    }

    /** Whether the queue's node could take a real block now. Call it on the home loop. */
    boolean mayContest(WaitQueue queue) {
        Node node = router.topology().owner(queue.key);
        return node.control().isPrivileged() && spares.offersEndless(node);
    }

    /** Really blocks for the waiter, on the spare connection, and returns how to interrupt that. Call it on the home loop. */
    Runnable contest(Waiter waiter, Consumer<Reply> callback) {
        Node node = router.topology().owner(waiter.command.keys().get(0));
        List<byte[]> commands = List.of(
                Resp.command("HELLO", Integer.toString(waiter.session.protocol())), Resp.select(waiter.session.db()));
        Spares.Job job = new Spares.Job(
                waiter.session.credentials(),
                commands,
                waiter.command.withTimeout("0").bytes(),
                callback);
        spares.submit(node, job);
        return () -> upstreams.homeLoop().execute(() -> spares.cancel(node, job));
    }
}
