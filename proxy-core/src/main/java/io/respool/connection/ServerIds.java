package io.respool.connection;

import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Which server each of a node's links has reached, by its run_id. One address may lead to several, as a reader endpoint
 * does. The node is <i>split</i> while its control and data links are not all on one, and then nothing that control hears
 * speaks for what clients read and write. A server that tells no id cannot be told from another. Thread-safe.
 *
 * <p>A split ends when links close, or when control has been opened again and has reached the data links' server. Data
 * links are never moved, since a direct connection would stay where it is.
 */
public final class ServerIds {
    static final byte[] QUESTION = Resp.command("INFO", "server");

    private static final long FIRST_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    private static final long LONGEST_WAIT_NANOS = TimeUnit.SECONDS.toNanos(60);

    private final Endpoint node;
    private final Loop home;
    private final Map<Connection, String> ids = new HashMap<>();
    private volatile boolean split;

    // Confined to the home loop.
    private long waitNanos = FIRST_WAIT_NANOS;
    private long triedNanos;

    ServerIds(Endpoint node, Loop home) {
        this.node = node;
        this.home = home;
    }

    boolean isSplit() {
        return split;
    }

    /** Takes the answer to the {@link #QUESTION}, before the link is used. */
    synchronized void reached(Connection connection, Reply info) {
        String id = info.isError() ? "" : info.infoField("run_id");
        ids.compute(connection, (unused, old) -> id.isEmpty() ? null : id);
        judge();
    }

    synchronized void forget(Connection connection) {
        if (ids.remove(connection) != null) {
            judge();
        }
    }

    /** Empty if it is not known. */
    public synchronized String of(Connection connection) {
        return ids.getOrDefault(connection, "");
    }

    /** Whether that connection is known to be on another server than control or a data link. */
    public synchronized boolean isApart(Connection connection) {
        return idsOf(each -> each == connection || counts(each)).size() > 1;
    }

    private static boolean counts(Connection connection) {
        return connection.use == Budget.Use.CONTROL || connection.use == Budget.Use.DATA;
    }

    private synchronized Set<String> idsOf(Predicate<Connection> which) {
        return ids.keySet().stream().filter(which).map(this::of).collect(Collectors.toSet());
    }

    /** The task is queued before anything that is read on the link can reach the home loop. */
    private void judge() {
        if (split != idsOf(ServerIds::counts).size() > 1) {
            split = !split;
            home.execute(() -> {
                waitNanos = FIRST_WAIT_NANOS;
                triedNanos = home.nanos();
                if (!node.isRetired()) {
                    node.serversChanged();
                }
            });
        }
    }

    /** Call it on the home loop. */
    public void tick(long now) {
        if (split && now - triedNanos > waitNanos) {
            triedNanos = now;
            waitNanos = Math.min(2 * waitNanos, LONGEST_WAIT_NANOS);
            node.upstreams.log().warn("split " + node, node + " leads to several servers; tracking and WAIT are off");
            if (idsOf(each -> each.use == Budget.Use.DATA).size() == 1) {
                node.control().reconnect();
            }
        }
    }
}
