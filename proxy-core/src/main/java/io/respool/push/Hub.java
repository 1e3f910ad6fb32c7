package io.respool.push;

import io.respool.resp.Reply;
import io.respool.route.Router;
import io.respool.upstream.Budget;
import io.respool.upstream.Node;
import io.respool.upstream.OwnConnection;
import io.respool.upstream.Upstreams;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/** The registries that all workers share, wired to the connections that feed them. */
public final class Hub {
    public final Watches watches;
    public final Parking parking;
    public final Subscriptions subscriptions;
    public final Caching caching;
    public final Monitors monitors;
    public final Acknowledgements acknowledgements;

    private final Spares spares;
    private final AtomicInteger generation = new AtomicInteger();

    /** The listener is told, on the home loop, of each control connection that has logged in. */
    public Hub(Router router, Consumer<Node> connected) {
        Upstreams upstreams = router.upstreams();
        spares = new Spares(upstreams);
        watches = new Watches(router);
        parking = new Parking(router, spares);
        subscriptions = new Subscriptions(router);
        caching = new Caching(router);
        monitors = new Monitors(router, spares);
        acknowledgements = new Acknowledgements(router, spares);
        upstreams.listen(Budget.Use.CONTROL, new ControlListener(connected));
        upstreams.listen(Budget.Use.DATA, node -> caching.flush());
        upstreams.listen(Budget.Use.PUBSUB, new PubSubListener());
        upstreams.listen(Budget.Use.SPARE, new SpareListener());
        upstreams.homeLoop().execute(() -> upstreams.homeLoop().startTicking(caching::tick));
        router.onMove(this::moved);
    }

    /** Changes whenever a primary may have lost writes that it had answered. */
    public int generation() {
        return generation.get();
    }

    /** Whether no client's command is in flight on the connections of the home loop. Call it on that loop. */
    public boolean isQuiet() {
        return !spares.isBlocking();
    }

    private void moved() {
        watches.moved();
        parking.invalidateAll();
        subscriptions.moved();
        monitors.moved();
        caching.flush();
    }

    /** Redis has forgotten every key that was armed there. */
    private void disarmed(Node node) {
        watches.invalidateAll(node);
        parking.invalidateAll();
    }

    private static List<String> keys(Reply invalidation) {
        return invalidation.elements().stream().map(Reply::text).toList();
    }

    private final class ControlListener implements OwnConnection.Listener {
        private final Consumer<Node> connected;

        ControlListener(Consumer<Node> connected) {
            this.connected = connected;
        }

        @Override
        public boolean push(Node node, Reply frame) {
            List<Reply> parts = frame.elements();
            if (frame.type() != '>' || parts.size() != 2) {
                return false;
            }
            if (parts.get(1).isNull()) {
                disarmed(node);
                caching.flushReported();
            } else {
                List<String> keys = keys(parts.get(1));
                keys.forEach(watches::invalidate);
                keys.forEach(parking::invalidate);
                caching.invalidate(keys, false);
            }
            return true;
        }

        @Override
        public void lost(Node node) {
            if (node.role() == Node.Role.SINGLE || node.role() == Node.Role.PRIMARY) {
                generation.incrementAndGet();
                disarmed(node);
                caching.flush();
            }
        }

        @Override
        public void ready(Node node) {
            connected.accept(node);
            parking.invalidateAll();
        }
    }

    private final class PubSubListener implements OwnConnection.Listener {
        @Override
        public boolean push(Node node, Reply frame) {
            List<Reply> parts = frame.elements();
            if (frame.type() != '>' || parts.size() < 2) {
                return false;
            }
            if (!parts.get(0).text().equals("invalidate")) {
                return subscriptions.push(node, frame, parts);
            }
            // A flush is also reported on the control connection.
            if (!parts.get(1).isNull()) {
                caching.invalidate(keys(parts.get(1)), true);
            }
            return true;
        }

        @Override
        public void lost(Node node) {
            subscriptions.lost(node);
            caching.broadcastLost(node);
        }
    }

    private final class SpareListener implements OwnConnection.Listener {
        @Override
        public boolean push(Node node, Reply frame) {
            monitors.line(frame);
            return true;
        }

        @Override
        public void lost(Node node) {
            monitors.lost(node);
        }
    }
}
