package io.respool.route;

import io.respool.command.Command;
import io.respool.command.Keys;
import io.respool.config.Settings;
import io.respool.config.UpstreamUrl;
import io.respool.connection.Upstreams;
import io.respool.link.Credentials;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.node.Node;
import io.respool.node.Nodes;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Request;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Holds the current topology, which discovery publishes on the home loop. Thread-safe. */
public final class Router {
    public static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    /** For this long after one slot has moved, others may be moving unseen. */
    private static final long UNSETTLED_NANOS = TimeUnit.SECONDS.toNanos(5);

    private final Upstreams upstreams;
    private final Nodes nodes;
    private final boolean cluster;
    private final List<Runnable> listeners = new ArrayList<>();
    private final Scripts scripts = new Scripts(this);
    private final Broadcasts broadcasts = new Broadcasts(this);
    private Runnable refresher = () -> {};
    private volatile @Nullable Topology topology;
    private final Deadline unsettled;
    private volatile String problem = "no node has been found yet";

    public Router(Upstreams upstreams, Nodes nodes) {
        this.nodes = nodes;
        this.upstreams = upstreams;
        cluster = upstreams.joinsCluster();
        unsettled = new Deadline(upstreams.homeLoop());
    }

    public Nodes nodes() {
        return nodes;
    }

    public Upstreams upstreams() {
        return upstreams;
    }

    /** Whether keys are spread over several primaries, so that each command has to be routed by its keys. */
    public boolean routesByKey() {
        return cluster;
    }

    /** Whether a node may send a command on to another, with MOVED or ASK, as a slot moves. */
    public boolean redirects() {
        return cluster;
    }

    /** Whether a primary that turns read-only will be replaced by another. */
    public boolean followsFailover() {
        return upstreams.settings().get(Settings.UPSTREAM).mode() != UpstreamUrl.Mode.STANDALONE;
    }

    /** Whether it learns of the primaries' replicas, so that reads can go to them. */
    public boolean knowsReplicas() {
        return followsFailover();
    }

    /** Whether the servers have numbered databases, and so SWAPDB. */
    public boolean hasDatabases() {
        return !cluster;
    }

    /** The slot that holds all these keys: {@link Slots#SEVERAL} if they are not together, {@link Slots#NONE} if any primary will do. */
    public int slot(List<String> keys) {
        return cluster ? Slots.of(keys) : Slots.NONE;
    }

    /** The same, for a command's keys. */
    public int slot(Command command, Request request) {
        return cluster ? Slots.of(request, Keys.positions(command, request)) : Slots.NONE;
    }

    public Scripts scripts() {
        return scripts;
    }

    public Broadcasts broadcasts() {
        return broadcasts;
    }

    /** Adds a task for the home loop, for whenever a key's primary has changed. Call it there, or before discovery starts. */
    public void onMove(Runnable listener) {
        listeners.add(listener);
    }

    /** Sets the home loop's task for when the topology seems out of date. */
    public void onRefreshRequest(Runnable refresh) {
        refresher = refresh;
    }

    public void requestRefresh() {
        upstreams.homeLoop().execute(refresher);
    }

    /** Takes a node's word for where a slot has gone, until the layout is next read. */
    void moved(int slot, Node owner) {
        upstreams.homeLoop().execute(() -> publish(topology().withOwner(slot, owner)));
    }

    public void publish(Topology next) {
        Topology old = topology;
        if (old == null || !old.sameAs(next)) {
            topology = next;
            if (old != null && !old.sameOwners(next)) {
                noteMove();
                listeners.forEach(Runnable::run);
            }
        }
    }

    void noteMove() {
        unsettled.set(UNSETTLED_NANOS);
    }

    /** Whether slots may have been moving at any time since then. */
    boolean wasUnsettledSince(long nanos) {
        return unsettled.isPendingAt(nanos);
    }

    /** Says why there is no topology yet. */
    public void report(String reason) {
        problem = reason;
    }

    public String problem() {
        return problem;
    }

    public boolean isKnown() {
        return topology != null;
    }

    /** The topology, which is known by the time any client has a login. */
    public Topology topology() {
        return Objects.requireNonNull(topology);
    }

    /**
     * Runs commands as a user on the first primary's control connection, waiting up to the timeout for there to be one. If
     * the link is lost they are sent again, unless there are only guarded ones. The callback runs on the home loop.
     *
     * @see io.respool.node.OwnConnection#sendAs
     */
    public void askAs(Credentials user, List<byte[]> harmless, List<byte[]> guarded, Consumer<List<Reply>> callback) {
        askAs(user, harmless, guarded, () -> false, callback);
    }

    /** The same, but nothing more is written once the test, which runs on the home loop, has passed. */
    public void askAs(
            Credentials user,
            List<byte[]> harmless,
            List<byte[]> guarded,
            BooleanSupplier cutOff,
            Consumer<List<Reply>> callback) {
        askAs(user, harmless, guarded, cutOff, callback, upstreams.homeLoop().nanos());
    }

    private void askAs(
            Credentials user,
            List<byte[]> harmless,
            List<byte[]> guarded,
            BooleanSupplier cutOff,
            Consumer<List<Reply>> callback,
            long since) {
        Loop home = upstreams.homeLoop();
        Runnable retry = () -> home.after(RETRY_NANOS, () -> askAs(user, harmless, guarded, cutOff, callback, since));
        // Among several primaries, it waits for whichever comes up first.
        if (isKnown()
                && (topology().primaries().size() == 1
                        || topology().firstPrimary().control().isUp())) {
            topology().firstPrimary().control().sendAs(user, harmless, guarded, cutOff, replies -> {
                Reply last = replies.get(replies.size() - 1);
                if (mayWait(since) && (last.isNotSent(NotSent.NODE_LEFT) || (last.isLost() && !harmless.isEmpty()))) {
                    retry.run();
                } else {
                    callback.accept(replies);
                }
            });
        } else if (upstreams.awaitsResume() || home.nanos() - since < upstreams.waitNanos()) {
            home.execute(retry);
        } else {
            Reply error = Reply.notSent(
                    NotSent.UNREACHABLE, (isKnown() ? "no primary is reachable" : problem) + " (see timeout)");
            home.execute(() -> callback.accept(Collections.nCopies(harmless.size() + guarded.size(), error)));
        }
    }

    /** Whether something that has waited since then is still within the timeout. */
    public boolean mayWait(long sinceNanos) {
        return upstreams.awaitsResume() || upstreams.homeLoop().nanos() - sinceNanos < upstreams.timeoutNanos();
    }
}
