package io.respool.node;

import io.respool.connection.Budget;
import io.respool.link.Credentials;
import io.respool.net.Countdown;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.net.Times;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Knows whether a node has paused writes, by CLIENT PAUSE WRITE or FAILOVER. A paused write blocks everything behind it
 * on its link, so lanes keep writes back meanwhile.
 *
 * <p>Redis has no command that tells. A probe finds out: an empty script, which Redis postpones like a write, sent on
 * a link that can wait. Its answer ends the pause. Runs on the home loop, but any thread may call it.
 */
final class WritePause implements OwnConnection.Listener {
    private static final Logger LOG = LoggerFactory.getLogger(WritePause.class);
    private static final byte[] PROBE = Resp.command("EVAL", "return 0", "0");
    private static final long SUSPICION_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** How long a hold waits for the writes in flight. They may be caught in a pause that is not known yet. */
    private static final long IN_FLIGHT_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** A hold ends by itself after this long, as its client may have gone. */
    private static final long HOLD_NANOS = 2 * IN_FLIGHT_NANOS;

    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    private enum State {
        OFF,
        /** A probe is on its way, and writes go on. */
        SUSPECTED,
        ON
    }

    private final Node node;
    private final AtomicInteger pausedNodes;
    private final Loop home;
    private volatile State state = State.OFF;

    /** One for each command that pauses writes, until its probe is sent. */
    private final Set<Object> holds = new HashSet<>();

    private volatile boolean on;
    private final Deadline suspected;

    /** Until when the link that a probe has lost may still be in its backoff, which can be longer than a request waits. */
    private final Deadline reconnecting;

    private @Nullable OwnConnection borrowed;

    /** Stands for the latest probe, whose answer alone is believed; null once that has ended the pause. */
    private @Nullable Object latest;

    /** The connection of each probe that has not been answered. */
    private final List<OwnConnection> probing = new CopyOnWriteArrayList<>();

    /** @param pausedNodes counts this node while it keeps writes back */
    WritePause(Node node, AtomicInteger pausedNodes, Loop home) {
        this.pausedNodes = pausedNodes;
        this.node = node;
        this.home = home;
        suspected = new Deadline(home);
        reconnecting = new Deadline(home);
    }

    /** Whether writes are kept back. */
    boolean isOn() {
        return on;
    }

    /** How many connections wait with a probe. */
    int probingConnections() {
        return (int) probing.stream().distinct().count();
    }

    private synchronized void moveTo(State next, String reason) {
        LOG.debug("{}: write pause {}: {}", node, next, reason);
        state = next;
        publish();
    }

    private synchronized void publish() {
        if (on != (state == State.ON || !holds.isEmpty())) {
            on = !on;
            pausedNodes.addAndGet(on ? 1 : -1);
            if (!on) {
                node.adjust();
            }
        }
    }

    /** See {@link Node#holdWrites}. */
    synchronized Runnable hold(Runnable held) {
        // What is in flight during a pause stays so until that ends.
        long deadline = home.nanos() + (state == State.ON ? 0 : IN_FLIGHT_NANOS);
        Object hold = new Object();
        holds.add(hold);
        publish();
        Countdown loops = new Countdown(held);
        for (Loop loop : node.upstreams.loops()) {
            Runnable done = loops.add();
            loop.execute(() -> awaitWrites(loop, deadline, done));
        }
        if (state != State.ON && node.control().isUp()) {
            // A check of rights may have queued a write there.
            node.control().send(node.quirks().noOp(), loops.then(reply -> {}));
        }
        loops.start();
        home.after(HOLD_NANOS, () -> release(hold));
        return () -> release(hold);
    }

    private void awaitWrites(Loop loop, long deadlineNanos, Runnable done) {
        if (node.data(loop).carriesWrites() && loop.nanos() - deadlineNanos < 0) {
            loop.after(POLL_NANOS, () -> awaitWrites(loop, deadlineNanos, done));
        } else {
            done.run();
        }
    }

    private synchronized void release(Object hold) {
        holds.remove(hold);
        publish();
    }

    /** That user has just paused writes. The hold keeps an earlier probe's answer from letting them go meanwhile. */
    synchronized void announce(Credentials user) {
        Object hold = new Object();
        holds.add(hold);
        publish();
        home.execute(() -> {
            moveTo(State.ON, "a client has asked for it");
            probe(user, true);
            release(hold);
        });
    }

    /** That user's write is not answered, though the server answers others. */
    void suspect(Credentials user) {
        if (state == State.OFF && suspected.renew(SUSPICION_NANOS)) {
            home.execute(() -> {
                if (state == State.OFF) {
                    moveTo(State.SUSPECTED, "a write has stalled");
                    probe(user, true);
                }
            });
        }
    }

    /** @param asUser whether to send it as that user, or else as the proxy */
    private void probe(Credentials user, boolean asUser) {
        Object probe = new Object();
        latest = probe;
        if (borrowed == null && !node.spare().isUnused()) {
            borrowed = node.borrow(Budget.Use.SPARE, this);
        }
        OwnConnection connection = borrowed != null ? borrowed : node.spare();
        if (connection.isTaken()) {
            end("no connection is free for a probe");
            return;
        }
        Credentials sender = asUser ? user : node.ownCredentials();
        // The answer to the first command shows that Redis has read the probe behind it.
        connection.sendAs(sender, List.of(Resp.command("PING")), List.of(), pong -> {
            home.after(node.overdueNanos(), () -> {
                if (probe == latest && state == State.SUSPECTED && pong.get(0).isAnswered()) {
                    moveTo(State.ON, "the probe waits");
                }
            });
        });
        probing.add(connection);
        connection.sendAs(sender, List.of(PROBE), List.of(), replies -> {
            probing.remove(connection);
            if (probe == latest) {
                answered(connection, replies.get(0), user, asUser);
            }
        });
    }

    private void answered(OwnConnection connection, Reply reply, Credentials user, boolean asUser) {
        if (reply.isLost()) {
            reconnecting.set(2 * Times.LONGEST_BACKOFF);
        }
        // On a link that is up, it has waited behind a client's block.
        boolean cutShort = reply.isLost()
                || (reply.isNotSent(NotSent.UNREACHABLE)
                        && (reconnecting.isPending() || connection.readyLink() != null));
        if (cutShort && state == State.ON && node.control().isUp()) {
            probe(user, asUser);
        } else if (reply.isError("NOPERM") && asUser && !user.sameAs(node.ownCredentials())) {
            probe(user, false);
        } else {
            end("the probe has ended");
        }
    }

    private void end(String reason) {
        latest = null;
        moveTo(State.OFF, reason);
        if (borrowed != null) {
            borrowed.giveBack();
            borrowed = null;
        }
    }

    @Override
    public void lost(Node unused) {
        borrowed = null;
    }
}
