package io.respool.tracking;

import io.respool.net.Countdown;
import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Router;
import io.respool.route.Topology;
import io.respool.upstream.Budget;
import io.respool.upstream.Control;
import io.respool.upstream.Node;
import io.respool.upstream.OwnConnection;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The source of invalidations for clients that cache. Keys are armed on the control connection before they are read.
 * While any client uses BCAST, the pub/sub connection reports every key. Any thread may call it; its state and its
 * callbacks are on the home loop.
 */
public final class Caching implements KeyTracker.Listener {
    /** One loop's caching clients, called on that loop. */
    public interface Caches {
        void invalidate(List<String> keys, boolean broadcast);

        void flush();
    }

    private final Router router;
    private final Loop home;
    private final Map<Loop, Caches> listeners = new ConcurrentHashMap<>();
    private final Set<Node> broadcasting = new HashSet<>();
    private final Set<Loop> flushing = ConcurrentHashMap.newKeySet();
    private long flushedNanos;
    private int broadcastClients;

    Caching(Router router) {
        this.router = router;
        home = router.upstreams().homeLoop();
        router.upstreams().listen(Budget.Use.DATA, node -> flush());
        router.onMove(this::flush);
        home.execute(() -> home.startTicking(this::tick));
    }

    /** Sets who on that loop is told of invalidations; null for nobody. */
    public void listen(Loop loop, @Nullable Caches caches) {
        if (caches == null) {
            listeners.remove(loop);
        } else {
            listeners.put(loop, caches);
        }
    }

    /** Why Redis will not track keys for the proxy, if it will not. */
    public Optional<Reply> refusal() {
        Control control = router.topology().firstPrimary().control();
        Reply refusal = control.trackingRefusal();
        if (control.isPrivileged() && (refusal == null || refusal.isPassingError())) {
            return Optional.empty();
        }
        return Optional.of(
                Reply.error(Resp.OWN_ERROR + "tracking needs the proxy's own user to run CLIENT TRACKING, but "
                        + (refusal == null ? "the upstream URL has no credentials" : "Redis said: " + refusal.text())));
    }

    /** Has Redis report the next change to each key. The callback gets those that succeeded, in step with invalidations. */
    public void arm(Collection<String> keys, Consumer<List<String>> armed, Runnable done) {
        // On any other loop, the end could overtake the callbacks that the home has sent there.
        home.execute(() -> armNow(keys, armed, done));
    }

    private void armNow(Collection<String> keys, Consumer<List<String>> armed, Runnable done) {
        Topology topology = router.topology();
        Countdown answers = new Countdown(done);
        keys.stream().collect(Collectors.groupingBy(topology::slot)).forEach((slot, group) -> {
            Runnable answered = answers.add();
            Node node = topology.owner(slot);
            node.control().send(Control.armed(Resp.command("EXISTS", group)), replies -> {
                if (replies.stream().noneMatch(Reply::isError)
                        && node == router.topology().owner(slot)) {
                    flushedNanos = 0;
                    armed.accept(group);
                }
                answered.run();
            });
        });
        answers.start();
    }

    /** Runs the task once every invalidation that has happened so far has been passed on. */
    public void barrier(Runnable done) {
        home.execute(() -> {
            Countdown answers = new Countdown(done);
            for (Node node : router.topology().primaries()) {
                if (node.control().isUp()) {
                    ping(node.control(), answers.add());
                    if (broadcasting.contains(node)) {
                        ping(node.pubsub(), answers.add());
                    }
                }
            }
            answers.start();
        });
    }

    private static void ping(OwnConnection connection, Runnable answered) {
        connection.send(Resp.command("HELLO"), reply -> answered.run());
    }

    public void addBroadcastClient(Consumer<Optional<Reply>> callback) {
        home.execute(() -> {
            broadcastClients++;
            List<Reply> failures = new ArrayList<>();
            Countdown answers =
                    new Countdown(() -> callback.accept(failures.stream().findFirst()));
            for (Node node : router.topology().primaries()) {
                Runnable answered = answers.add();
                startBroadcast(node, reply -> {
                    if (reply.isError()) {
                        failures.add(reply);
                    }
                    answered.run();
                });
            }
            answers.start();
        });
    }

    public void removeBroadcastClient() {
        home.execute(() -> {
            if (--broadcastClients == 0) {
                broadcasting.forEach(
                        node -> node.pubsub().send(Resp.command("CLIENT", "TRACKING", "off"), reply -> {}));
                broadcasting.clear();
            }
        });
    }

    private void startBroadcast(Node node, Consumer<Reply> callback) {
        byte[] command =
                broadcasting.add(node) ? Resp.command("CLIENT", "TRACKING", "on", "BCAST") : Resp.command("HELLO");
        node.pubsub().send(command, reply -> {
            if (reply.isError()) {
                broadcasting.remove(node);
            }
            callback.accept(reply);
        });
    }

    /** Starts the broadcast wherever it is missing. Caches are flushed once it runs, for what they missed. */
    private void tick(long now) {
        if (broadcastClients > 0) {
            for (Node node : router.topology().primaries()) {
                if (!broadcasting.contains(node)) {
                    startBroadcast(node, reply -> flush());
                }
            }
        }
    }

    /** Takes the keys of an invalidation that came on a pub/sub connection. A flush is also reported on control. */
    public void broadcast(Reply keys) {
        if (!keys.isNull()) {
            invalidate(KeyTracker.keys(keys), true);
        }
    }

    /** Whether the node's pub/sub connection reports keys for BCAST. Call it on the home loop. */
    public boolean holdsState(Node node) {
        return broadcasting.contains(node);
    }

    public void broadcastLost(Node node) {
        if (broadcasting.remove(node)) {
            flush();
        }
    }

    @Override
    public void invalidate(List<String> keys) {
        invalidate(keys, false);
    }

    @Override
    public void lost(Node node) {
        flush();
    }

    private void invalidate(List<String> keys, boolean broadcast) {
        listeners.forEach((loop, caches) -> {
            // A loop that is too far behind gets one flush in place of all that it misses.
            if (!loop.offer(
                            () -> caches.invalidate(keys, broadcast),
                            keys.stream().mapToInt(String::length).sum())
                    && flushing.add(loop)) {
                loop.execute(() -> {
                    flushing.remove(loop);
                    caches.flush();
                });
            }
        });
    }

    /** Redis reports a flush once for each connection that redirects to control, and all of those come in one read. */
    @Override
    public void flushed(Node node) {
        if (home.now() != flushedNanos) {
            flushedNanos = home.now();
            flush();
        }
    }

    void flush() {
        listeners.forEach((loop, caches) -> loop.execute(caches::flush));
    }
}
