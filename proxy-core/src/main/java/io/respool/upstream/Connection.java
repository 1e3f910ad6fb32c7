package io.respool.upstream;

import io.respool.config.Settings;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * One place in a node's budget. It keeps a link open and logged in, and replaces it when it dies or falls silent.
 * Confined to its loop.
 */
abstract class Connection {
    private static final long FIRST_BACKOFF_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
    private static final long LONGEST_BACKOFF_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long STABLE_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** Under the shortest idle timeout that Redis can be given. */
    private static final long HEARTBEAT_NANOS = TimeUnit.MILLISECONDS.toNanos(900);

    final Node node;
    final Loop loop;
    final Upstreams upstreams;
    private final Budget.Use use;
    private final LongConsumer ticker = this::tick;
    private final Runnable flusher = this::flushNow;

    private @Nullable Link link;
    private volatile Budget.@Nullable Ghost identity;
    private boolean started;
    private boolean ready;
    private boolean retired;
    private boolean replacing;
    private boolean flushScheduled;
    private long backoffNanos = FIRST_BACKOFF_NANOS;
    private long readyNanos;
    private long workingNanos = System.nanoTime();
    private long closeByNanos;
    private String problem = "not connected yet";

    Connection(Node node, Loop loop, Budget.Use use) {
        this.node = node;
        this.loop = loop;
        this.use = use;
        upstreams = node.upstreams;
    }

    /**
     * Finishes the handshake, by a call of {@link #becomeReady} or a quit of the link.
     *
     * @param login who the link is logged in as; null if Redis wants a password and the proxy has none
     * @param open whether a connection that does not authenticate has any rights
     */
    abstract void greeted(Link greeted, @Nullable Credentials login, Reply hello, boolean open);

    /** Writes what is waiting. */
    abstract void flush(Link readyLink);

    /** The link has gone. The exchanges that were in flight on it are ended next. */
    abstract void linkLost(boolean wasReady);

    /** Refuses what arrived before that time and is still unsent. */
    abstract void expire(long arrivedBeforeNanos);

    /** Whether frames may come unasked. */
    boolean takesPushes() {
        return false;
    }

    /** Takes a frame that came unasked, or returns false if it answers a command after all. */
    boolean push(Reply frame) {
        return false;
    }

    /** Whether Redis is expected to say nothing for long. */
    boolean expectsSilence() {
        return false;
    }

    /** Whether an unfinished piece of work still needs this very link. */
    boolean isHeld() {
        return false;
    }

    final void start() {
        if (!started && !retired) {
            started = true;
            workingNanos = System.nanoTime();
            loop.startTicking(ticker);
            connect();
        }
    }

    /** Closes for good once nothing is in flight, or after that long. */
    final void retire(long graceNanos) {
        if (!retired) {
            retired = true;
            closeByNanos = System.nanoTime() + graceNanos;
            tick(System.nanoTime());
        }
    }

    final boolean isRetired() {
        return retired;
    }

    final @Nullable Link link() {
        return link;
    }

    final @Nullable Link readyLink() {
        return ready && link != null && link.isOpen() ? link : null;
    }

    /** Redis's id of the link; empty if it is not known. */
    final String serverId() {
        Budget.Ghost known = identity;
        return known == null ? "" : known.id();
    }

    final void flushSoon() {
        if (!flushScheduled) {
            flushScheduled = true;
            loop.atEndOfTurn(flusher);
        }
    }

    private void flushNow() {
        flushScheduled = false;
        Link current = readyLink();
        if (current != null) {
            flush(current);
            current.flush();
        }
    }

    final Reply notSent() {
        return Reply.notSent(
                NotSent.UNREACHABLE,
                "%s unreachable for %s (%s; see timeout)"
                        .formatted(node, upstreams.timeoutText(), ready ? "no reply" : problem));
    }

    private void connect() {
        if (retired || upstreams.isStopping()) {
            return;
        }
        if (!node.budget.acquire(use, upstreams.settings().get(Settings.BUDGET))) {
            loop.after(FIRST_BACKOFF_NANOS / 2, this::connect);
            return;
        }
        Link opened = new Link(loop, this);
        link = opened;
        opened.attach(upstreams.dial(loop, node.address(), opened), () -> logIn(opened));
    }

    /** Logs in on a new link, or again on the present one when the proxy's credentials have changed. */
    final void logIn(Link current) {
        ready = false;
        Greeting.send(this, current, use);
    }

    /** Notes how Redis knows the link, which is how its ghost is killed. */
    final void identify(Budget.Ghost known) {
        identity = known;
    }

    /** Kills the node's ghosts through a link that is logged in as the proxy. */
    final void killGhosts(Link current) {
        List<Budget.Ghost> ghosts = node.budget.ghosts();
        if (ghosts.isEmpty()) {
            return;
        }
        current.send(new Call(ghosts.stream().map(Budget.Ghost::kill).toList(), replies -> {
            for (int i = 0; i < ghosts.size(); i++) {
                if (!replies.get(i).isPassingError()) {
                    node.budget.forget(ghosts.get(i));
                }
            }
        }));
    }

    final void becomeReady() {
        loop.counters.reconnects += replacing ? 1 : 0;
        replacing = false;
        ready = true;
        readyNanos = System.nanoTime();
        workingNanos = readyNanos;
        flushSoon();
    }

    final void closed(String reason, boolean confirmed) {
        boolean wasReady = ready;
        // A Unix socket cannot be half open, and its address would not tell it from another client's.
        boolean gone = confirmed || node.address().isUnix();
        node.budget.release(use, gone || identity == null ? List.of() : List.of(identity));
        link = null;
        identity = null;
        ready = false;
        problem = reason;
        if (retired || upstreams.isStopping()) {
            loop.stopTicking(ticker);
        } else {
            replacing |= wasReady;
            if (!confirmed || !wasReady) {
                node.report(use, reason);
            }
            boolean stable = wasReady && System.nanoTime() - readyNanos > STABLE_NANOS;
            backoffNanos = stable ? FIRST_BACKOFF_NANOS : Math.min(2 * backoffNanos, LONGEST_BACKOFF_NANOS);
            loop.after(ThreadLocalRandom.current().nextLong(backoffNanos / 2, backoffNanos), this::connect);
        }
        linkLost(wasReady);
    }

    void tick(long now) {
        Link current = link;
        long timeout = upstreams.timeoutNanos();
        if (current != null) {
            current.tick(now);
            if (retired) {
                leave(current, now);
            } else if (expectsSilence()) {
                workingNanos = now;
            } else if (current.silentNanos(now) > timeout) {
                current.abort("no reply for " + upstreams.timeoutText() + " (see timeout)");
            } else if (ready) {
                workingNanos = now - current.silentNanos(now);
                if (current.isOpen()
                        && current.unusedNanos(now) > HEARTBEAT_NANOS
                        && !isHeld()
                        && !upstreams.isPaused()) {
                    // Every user may send this, in every state of the server.
                    current.send(Call.of(Resp.command("HELLO"), reply -> node.measured(now)));
                }
            }
        } else if (retired) {
            loop.stopTicking(ticker);
        }
        if (upstreams.isPaused()) {
            workingNanos = now;
        } else if (now - workingNanos > timeout) {
            expire(now - timeout);
        }
    }

    private void leave(Link current, long now) {
        if (ready && current.isIdle() && !isHeld()) {
            current.quit("no longer needed");
        } else if (now - closeByNanos >= 0 && current.isOpen()) {
            current.abort("no longer needed");
        }
    }
}
