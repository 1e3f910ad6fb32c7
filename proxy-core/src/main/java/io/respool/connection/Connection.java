package io.respool.connection;

import io.respool.link.Credentials;
import io.respool.link.Link;
import io.respool.net.Loop;
import io.respool.net.PendingTask;
import io.respool.net.Times;
import io.respool.resp.NotSent;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One place in a node's budget. It opens a link, logs it in, and replaces it when it ends. Confined to its loop. */
public abstract class Connection implements Link.Owner {
    /** How long a connection that is not needed stays open after its last use. */
    public static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(20);

    /** How long a pool that stops waits for Redis to close its ends, so that a successor finds the budget free. */
    public static final long GOODBYE_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    public static final String UNNEEDED = "no longer needed";

    private static final Logger LOG = LoggerFactory.getLogger(Connection.class);
    private static final long FIRST_BACKOFF_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
    private static final long STABLE_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** A place that a ghost or a closing link holds comes free sooner than this, so nobody need make way. */
    private static final long MAKE_WAY_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    public enum State {
        /** It has no link and wants none. */
        RESTING,
        /** It wants a link, and waits for its backoff to end or for room. */
        WAITING,
        /** Its link is connecting or logging in. */
        GREETING,
        READY,
        /** It takes no new work, and closes once what is in flight has ended. */
        LEAVING,
        CLOSED;

        boolean leadsTo(State next) {
            return switch (this) {
                case RESTING -> next == WAITING || next == CLOSED;
                case WAITING -> next == GREETING || next == RESTING || next == CLOSED;
                case GREETING, READY -> next != CLOSED;
                case LEAVING -> next == CLOSED;
                case CLOSED -> false;
            };
        }
    }

    public final Endpoint endpoint;
    public final Loop loop;
    public final Upstreams upstreams;
    public final Budget.Use use;
    private final LongConsumer ticker = this::tick;
    private final PendingTask flusher;

    private Watchdog watchdog;
    private State state = State.RESTING;
    private @Nullable Link link;
    private volatile Budget.@Nullable Ghost identity;

    /** Why it has no ready link; null if nothing has gone wrong. */
    private @Nullable String failure;

    private boolean replacing;
    private boolean deposed;

    private long backoffNanos = FIRST_BACKOFF_NANOS;
    private long enteredNanos;
    private long workingNanos;
    private long closeByNanos;

    protected Connection(Endpoint endpoint, Loop loop, Budget.Use use) {
        this.endpoint = endpoint;
        this.loop = loop;
        this.use = use;
        flusher = new PendingTask(loop::firstAtEndOfTurn, this::flushNow);
        upstreams = endpoint.upstreams;
        watchdog = new Watchdog(this);
    }

    /**
     * Finishes the handshake, by a call of {@link #becomeReady} or a quit of the link.
     *
     * @param login who the link is logged in as; null if Redis wants a password and the proxy has none
     * @param open whether a connection that does not authenticate has any rights
     */
    protected abstract void greeted(Link greeted, @Nullable Credentials login, Reply hello, boolean open);

    /** Writes what is waiting. */
    protected abstract void flush(Link readyLink);

    /** The link has gone. The exchanges that were in flight on it are ended next. */
    protected abstract void linkLost(boolean wasReady);

    /** Refuses what arrived before that time and is still unsent. */
    protected abstract void expire(long arrivedBeforeNanos);

    /** Whether it is beyond the needed connections. Such a one opens only with headroom, and is not reopened. */
    protected abstract boolean isOptional();

    /** Whether something would be lost with the link, beyond what is in flight on it. */
    protected abstract boolean isWorthKeeping(Link readyLink);

    /** Ends the wait of those whose replies are overdue on a link that is kept. */
    protected abstract void timeOutInFlight(Link silent);

    /** Does what can be done for waiting work while there is no ready link. */
    protected void cannotFlush() {}

    /** Its link is silent, while the server answers on others. */
    protected void stalledAlone(Link silent) {}

    @Override
    public void wasRead() {}

    @Override
    public boolean hasUnsent() {
        return false;
    }

    @Override
    public boolean canBeBypassed() {
        return false;
    }

    @Override
    public final long timeoutNanos() {
        return upstreams.timeoutNanos();
    }

    /** Whether it has a reason to keep a link open. */
    protected boolean wantsLink() {
        return true;
    }

    /** Whether Redis is expected to say nothing for long. */
    protected boolean expectsSilence() {
        return false;
    }

    /** Whether an unfinished piece of work still needs this very link. */
    protected boolean isHeld() {
        return false;
    }

    /** Whether a command of the proxy's own may be put on the idle link. */
    protected boolean takesHeartbeat() {
        return !isHeld();
    }

    @Override
    public void refused(Refusal refusal, boolean certain) {
        upstreams.expectRefusals();

        if (certain) {
            endpoint.health.refused(refusal, loop.now());
        }
        if (refusal == Refusal.READONLY && link != null) {
            watchdog.checkRole(link);
        }
    }

    private void moveTo(State next, String reason) {
        assert loop.isCurrent();
        assert state.leadsTo(next) : state + " to " + next;
        LOG.debug("{}: {} connection {}: {}", endpoint, use.label(), next, reason);
        if (state == State.RESTING) {
            workingNanos = loop.nanos();
            loop.startTicking(ticker);
        }
        if (next == State.RESTING || next == State.CLOSED) {
            failure = null;
            replacing = false;
            watchdog = new Watchdog(this);
            loop.stopTicking(ticker);
            endpoint.health.forget(this);
            endpoint.liveness.answering(this);
            endpoint.servers.forget(this);
        }
        if (state == State.WAITING) {
            endpoint.budget.setWaiting(this, false);
        }
        state = next;
        enteredNanos = loop.nanos();
    }

    public final State state() {
        return state;
    }

    /** Opens a link, unless it has or awaits one. */
    public final void start() {
        if (state != State.RESTING) {
            return;
        }
        moveTo(State.WAITING, "wanted");
        if (isOptional() && !endpoint.liveness.isSilent(loop.nanos())) {
            endpoint.headroom.admit(loop, admitted -> {
                if (admitted || !isOptional()) {
                    connect();
                } else {
                    retire(0, false);
                }
            });
        } else {
            connect();
        }
    }

    /**
     * Closes for good once nothing is in flight, or after that long. A pop is awaited for longer.
     *
     * @param isDeposed whether the server has lost its role, so that not even a pop or the rest of a commit matters
     */
    public void retire(long graceNanos, boolean isDeposed) {
        long deadline = loop.nanos() + graceNanos;
        deposed |= isDeposed;
        if (isRetired()) {
            closeByNanos = deadline - closeByNanos < 0 ? deadline : closeByNanos;
            return;
        }
        closeByNanos = deadline;
        Link current = link;
        if (current != null && state == State.GREETING) {
            current.quit(UNNEEDED);
        }
        moveTo(current == null ? State.CLOSED : State.LEAVING, UNNEEDED);
        if (current != null) {
            leave(current, loop.nanos());
        }
    }

    public final boolean isRetired() {
        return state == State.LEAVING || state == State.CLOSED;
    }

    public final boolean isDeposed() {
        return deposed;
    }

    /** Whether its last link failed, and no other is ready yet. */
    protected final boolean isDown() {
        return failure != null;
    }

    /** Notes why the link that is being greeted cannot be used yet. */
    protected final void notReadyBecause(String reason) {
        failure = reason;
    }

    protected final void resetBackoff() {
        backoffNanos = FIRST_BACKOFF_NANOS;
    }

    public final @Nullable Link link() {
        return link;
    }

    public final @Nullable Link readyLink() {
        return state == State.READY && link != null && link.isOpen() ? link : null;
    }

    /** Gives, on this loop, the link's line of CLIENT LIST, which is empty if Redis does not have the link; or an error. */
    public final void askRedisAboutLink(Consumer<Reply> callback) {
        Budget.Ghost known = identity;
        endpoint.control().send(Resp.command("CLIENT", "LIST", "ID", id()), reply -> {
            // After a restart of Redis another client may have the link's id, so the address has to match too.
            boolean own = known != null && reply.text().contains(" addr=" + known.address() + " ");
            loop.execute(() -> callback.accept(own || reply.isError() ? reply : Reply.of(Resp.bulk(""))));
        });
    }

    /** Redis's id of the link; empty if it is not known. */
    public final String id() {
        Budget.Ghost known = identity;
        return known == null ? "" : known.id();
    }

    /** Commands are written before the turn's replies, so that Redis has work meanwhile. */
    @Override
    public final void flushSoon() {
        flusher.schedule();
    }

    private void flushNow() {

        Link ready = readyLink();
        if (ready != null) {
            flush(ready);
        } else {
            cannotFlush();
            if (upstreams.waitNanos() == 0) {
                expireOverdue(loop.nanos() + 1);
            }
        }
        if (link != null) {
            link.flush();
        }
    }

    /** The answer to what has waited too long. */
    protected final Reply notSent() {
        boolean ownLimit =
                upstreams.waitNanos() != upstreams.timeoutNanos() && patienceNanos() == upstreams.waitNanos();
        String cause = failure != null ? failure : state == State.READY ? "no reply" : Endpoint.UNTRIED;
        return Reply.notSent(
                NotSent.UNREACHABLE,
                "%s unreachable for %s (%s; see %s)"
                        .formatted(
                                endpoint,
                                Upstreams.text(patienceNanos()),
                                state == State.READY && endpoint.areWritesPaused() ? "writes are paused" : cause,
                                ownLimit ? "wait-timeout" : "timeout"));
    }

    /** A short wait-timeout applies only once a link has failed. A slow server or a first connect is no outage. */
    private long patienceNanos() {
        return isDown() ? upstreams.waitNanos() : Math.max(upstreams.waitNanos(), upstreams.timeoutNanos());
    }

    private void connect() {
        if (state != State.WAITING || upstreams.isStopping()) {
            return;
        }
        if (!wantsLink()) {
            moveTo(State.RESTING, UNNEEDED);
        } else if (endpoint.budget.acquire(use, isOptional())) {
            Link opened = new Link(loop, endpoint, this, use == Budget.Use.DATA);
            link = opened;
            moveTo(State.GREETING, "connecting");
            opened.attach(upstreams.dial(loop, endpoint.address(), opened), () -> Greeting.send(this, opened, use));
        } else {
            endpoint.budget.setWaiting(this, !isOptional() && loop.now() - enteredNanos > MAKE_WAY_NANOS);
            if (!isOptional()) {
                endpoint.liveness.starved();
                if (loop.now() - enteredNanos > STABLE_NANOS) {
                    endpoint.health.lacks(
                            this, "the budget is taken by connections that are not yet known to be closed");
                }
            }
            loop.after(FIRST_BACKOFF_NANOS / 2, this::connect);
        }
    }

    /** Logs in again on the present link, as the proxy's credentials have changed. */
    protected final void logInAgain(Link current) {
        moveTo(State.GREETING, "new credentials");
        Greeting.send(this, current, use);
    }

    /** Notes how Redis knows the link, which is how its ghost is killed. */
    final void identify(Budget.Ghost known) {
        identity = known;
    }

    /** Kills the ghosts on the server of that link, which is logged in as the proxy. */
    protected final void killGhosts(Link own) {
        endpoint.budget.killGhosts(own, endpoint.servers.of(this), loop);
    }

    protected final void becomeReady() {
        if (state == State.GREETING) {
            moveTo(State.READY, "logged in");
            loop.counters.reconnects += replacing ? 1 : 0;
            replacing = false;
            failure = null;
            workingNanos = enteredNanos;
            endpoint.health.connected(this);
            endpoint.liveness.answering(this);
            flushSoon();
        }
    }

    @Override
    public final void closed(String cause, boolean mute, boolean confirmed) {
        // The usual reason for a server to hang up, or say nothing, is a mismatch of TLS and plain text.
        String reason = mute ? cause + upstreams.tlsHint() : cause;
        boolean wasReady = state == State.READY;
        boolean stable = wasReady && loop.nanos() - enteredNanos > STABLE_NANOS;
        // A Unix socket cannot be half open, and its address would not tell it from another client's.
        boolean gone = confirmed || endpoint.address().isUnix();
        endpoint.budget.release(
                use, gone || identity == null ? List.of() : List.of(identity.on(endpoint.servers.of(this))));
        if (!confirmed || !wasReady) {
            // A link that the proxy replaces counts for its server until the next is greeted.
            endpoint.servers.forget(this);
        }
        link = null;
        identity = null;
        if (isRetired()) {
            moveTo(State.CLOSED, reason);
        } else {
            moveTo(State.WAITING, reason);
            if ((!confirmed || !wasReady) && !upstreams.isStopping()) {
                failure = reason;
                replacing |= wasReady;
                endpoint.failed(this, reason);
            }
            backoffNanos = stable ? FIRST_BACKOFF_NANOS : Math.min(2 * backoffNanos, Times.LONGEST_BACKOFF);
            if (isOptional()) {
                retire(0, false);
            } else {
                loop.after(loop.platform.random().nextLong(backoffNanos / 2, backoffNanos), this::connect);
            }
        }
        linkLost(wasReady);
    }

    protected void tick(long now) {
        if (upstreams.isStopping()) {
            // Every connection that has or wants a link ticks, so this reaches those of nodes that are long forgotten.
            retire(GOODBYE_NANOS, true);
        }
        Link current = link;
        if (current != null) {
            // A block times out even while Redis is paused, so a spare's reply does not show that it serves commands.
            if (current.tick(now) && use != Budget.Use.SPARE) {
                endpoint.liveness.heard(now);
            }
            if (state == State.LEAVING) {
                leave(current, now);
            }
            watchdog.tick(current, now);
        }
        if (upstreams.awaitsResume()) {
            workingNanos = now;
        } else if (current != null && (state == State.READY || state == State.LEAVING)) {
            if (expectsSilence()) {
                workingNanos = now;
            } else if (!endpoint.areWritesPaused()) {
                workingNanos = now - current.progress.silentNanos();
            }
        }
        expireOverdue(now);
    }

    private void expireOverdue(long now) {
        if (!upstreams.awaitsResume() && now - workingNanos > patienceNanos()) {
            expire(now - patienceNanos());
        }
    }

    private void leave(Link current, long now) {
        if (upstreams.isStopping() && now - closeByNanos >= 0) {
            current.abort(UNNEEDED);
        } else if (current.isIdle() && !isHeld()) {
            current.quit(UNNEEDED);
        } else if (now - closeByNanos >= 0 && current.isOpen()) {
            if (!deposed && current.carriesPops()) {
                timeOutInFlight(current);
            } else {
                current.abort(UNNEEDED);
            }
        }
    }
}
