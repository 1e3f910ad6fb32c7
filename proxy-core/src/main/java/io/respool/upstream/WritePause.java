package io.respool.upstream;

import io.respool.net.Loop;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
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

    private enum State {
        OFF,
        /** A probe is on its way, and writes go on. */
        SUSPECTED,
        ON
    }

    private final Node node;
    private final Loop home;
    private volatile State state = State.OFF;
    private volatile long suspectedNanos;
    private @Nullable OwnConnection borrowed;

    /** Counts probes, so that only the latest one's answer is believed. */
    private long probes;

    /** The connection of each probe that has not been answered. */
    private final List<OwnConnection> probing = new CopyOnWriteArrayList<>();

    WritePause(Node node, Loop home) {
        this.node = node;
        this.home = home;
        suspectedNanos = home.nanos() - SUSPICION_NANOS;
    }

    boolean isOn() {
        return state == State.ON;
    }

    /** How many connections wait with a probe. */
    int probingConnections() {
        return (int) probing.stream().distinct().count();
    }

    private synchronized void moveTo(State next, String reason) {
        LOG.debug("{}: write pause {}: {}", node, next, reason);
        boolean wasOn = isOn();
        state = next;
        node.upstreams.writePauses.addAndGet((isOn() ? 1 : 0) - (wasOn ? 1 : 0));
        if (wasOn && next != State.ON) {
            node.adjust();
        }
    }

    /** That user has just paused writes. */
    void announce(Credentials user) {
        moveTo(State.ON, "a client has asked for it");
        home.execute(() -> {
            moveTo(State.ON, "probing");
            probe(user, true);
        });
    }

    /** That user's write is not answered, though the server answers others. */
    void suspect(Credentials user) {
        long now = home.nanos();
        if (state == State.OFF && now - suspectedNanos > SUSPICION_NANOS) {
            suspectedNanos = now;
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
        long number = ++probes;
        if (borrowed == null && !node.spare().isUnused()) {
            borrowed = node.borrow(Budget.Use.SPARE, this);
        }
        OwnConnection connection = borrowed != null ? borrowed : node.spare();
        if (connection.expectsSilence()) {
            end("no connection is free for a probe");
            return;
        }
        Credentials sender = asUser ? user : node.ownCredentials();
        // The answer to the first command shows that Redis has read the probe behind it.
        connection.sendAs(sender, List.of(Resp.command("PING")), List.of(), pong -> {
            home.after(node.overdueNanos(), () -> {
                if (number == probes && state == State.SUSPECTED && pong.get(0).isAnswered()) {
                    moveTo(State.ON, "the probe waits");
                }
            });
        });
        probing.add(connection);
        connection.sendAs(sender, List.of(PROBE), List.of(), replies -> {
            probing.remove(connection);
            if (number == probes) {
                answered(replies.get(0), user, asUser);
            }
        });
    }

    private void answered(Reply reply, Credentials user, boolean asUser) {
        if (reply.isLost() && isOn() && node.control().isUp()) {
            probe(user, asUser);
        } else if (reply.isError("NOPERM") && asUser && !user.sameAs(node.ownCredentials())) {
            probe(user, false);
        } else {
            end("the probe has ended");
        }
    }

    private void end(String reason) {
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
