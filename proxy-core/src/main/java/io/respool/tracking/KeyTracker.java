package io.respool.tracking;

import io.respool.resp.Reply;
import io.respool.upstream.Budget;
import io.respool.upstream.Node;
import io.respool.upstream.OwnConnection;
import io.respool.upstream.Upstreams;
import java.util.ArrayList;
import java.util.List;

/**
 * Hears, on each node's control connection, of changes to armed keys, and tells every feature that relies on that. To
 * <i>arm</i> a key is to have Redis report its next change. Listeners are called on the home loop.
 */
public final class KeyTracker implements OwnConnection.Listener {
    /** Told what Redis reports, in its order. */
    public interface Listener {
        /** Keys of these names have changed, in some database, and are no longer armed. */
        default void invalidate(List<String> keys) {}

        /** The node was flushed, and has forgotten every armed key. */
        default void flushed(Node node) {}

        /** A primary's control connection has gone, and with it every armed key. */
        default void lost(Node node) {}

        /** A control connection has logged in. */
        default void ready(Node node) {}
    }

    private final List<Listener> listeners = new ArrayList<>();

    public KeyTracker(Upstreams upstreams) {
        upstreams.listen(Budget.Use.CONTROL, this);
    }

    /** Call it before any node opens. */
    public void listen(Listener listener) {
        listeners.add(listener);
    }

    static List<String> keys(Reply invalidation) {
        return invalidation.elements().stream().map(Reply::text).toList();
    }

    @Override
    public boolean push(Node node, Reply frame) {
        List<Reply> parts = frame.elements();
        if (frame.type() != '>' || parts.size() != 2) {
            return false;
        }
        if (parts.get(1).isNull()) {
            listeners.forEach(listener -> listener.flushed(node));
        } else {
            List<String> keys = keys(parts.get(1));
            listeners.forEach(listener -> listener.invalidate(keys));
        }
        return true;
    }

    @Override
    public void lost(Node node) {
        if (node.role() == Node.Role.SINGLE || node.role() == Node.Role.PRIMARY) {
            listeners.forEach(listener -> listener.lost(node));
        }
    }

    @Override
    public void ready(Node node) {
        listeners.forEach(listener -> listener.ready(node));
    }
}
