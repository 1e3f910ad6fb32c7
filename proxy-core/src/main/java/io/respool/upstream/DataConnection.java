package io.respool.upstream;

import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A connection that carries clients' commands: one reply for each, pipelined. Its lanes take turns. A change of user
 * or database can fail, so it waits for Redis's OK before the lane's batch is written.
 */
final class DataConnection extends Connection {
    private static final long STALL_NANOS = TimeUnit.MILLISECONDS.toNanos(40);
    private static final long LOADING_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    private static final Reply NO_AUTH =
            Reply.notSent(NotSent.SET_UP_REFUSED, Resp.error("NOAUTH Authentication required."));

    /** A command of a switch, and what its success changes. A step that is not needed may fail. */
    private record Step(byte[] command, boolean needed, Runnable applied) {}

    /** Whether Redis may be tracking keys for this link, and so for clients' caches. */
    boolean tracks;

    private final ArrayDeque<Lane> waiting = new ArrayDeque<>();
    private @Nullable Credentials login;
    private int db;
    private int protocol;
    private boolean noTouch;
    private boolean switching;
    private boolean abrupt;
    private @Nullable Lease lease;

    DataConnection(Node node, Loop loop) {
        super(node, loop, Budget.Use.DATA);
    }

    void enqueue(Lane lane) {
        if (!lane.queued) {
            lane.queued = true;
            lane.used = true;
            waiting.add(lane);
            flushSoon();
        }
    }

    /** Whether a request sent now would not have to wait behind a slow one. */
    boolean isHealthy(long now) {
        Link link = readyLink();
        return link != null && !isRetired() && link.stalledNanos(now) < STALL_NANOS + 2 * node.roundTripNanos();
    }

    /** Whether nothing is in flight, so that its lanes can move elsewhere without overtaking anything. */
    boolean isQuiet() {
        Link link = link();
        return link == null || (link.isIdle() && lease == null) || (readyLink() == null && link.isOpen());
    }

    /** Retires, refusing even the rest of a commit that has begun: the node is no longer the primary. */
    void retireAbruptly(long graceNanos) {
        abrupt = true;
        retire(graceNanos);
    }

    boolean isRetiredAbruptly() {
        return abrupt;
    }

    boolean hasWaiting() {
        return !waiting.isEmpty();
    }

    List<Lane> takeWaiting() {
        List<Lane> taken = List.copyOf(waiting);
        waiting.clear();
        taken.forEach(lane -> lane.queued = false);
        return taken;
    }

    @Override
    void greeted(Link link, @Nullable Credentials own, Reply hello, boolean open) {
        login = own;
        db = 0;
        protocol = own == null ? 2 : 3;
        noTouch = false;
        awaitLoaded(link);
    }

    /** Requests wait for a restarted Redis to load its data, rather than fail. */
    private void awaitLoaded(Link link) {
        link.send(Call.of(Resp.command("PING"), reply -> {
            if (reply.isError("LOADING")) {
                loop.after(LOADING_RETRY_NANOS, () -> awaitLoaded(link));
            } else if (link.isOpen()) {
                becomeReady();
                node.setDataReady(loop, true);
            }
        }));
    }

    @Override
    void flush(Link link) {
        if (isRetired() || upstreams.isPaused()) {
            return;
        }
        for (int turns = waiting.size(); turns > 0 && !switching && link.isWritable(); turns--) {
            Lane lane = waiting.remove();
            boolean matches = matches(lane.session);
            if (lane.isEmpty()) {
                lane.queued = false;
            } else if (lease != null && (lease.isExclusive() || !matches || !lane.passesLease())) {
                waiting.add(lane);
            } else if (matches) {
                write(lane, link);
            } else {
                waiting.addFirst(lane);
                switchTo(lane, link);
            }
        }
    }

    private void write(Lane lane, Link link) {
        lane.queued = false;
        useProtocol(link, lane.session.protocol());
        lane.writeTo(link);
        if (lease == null) {
            lane.grantLease(link);
        }
        if (!lane.isEmpty() && !lane.queued) {
            lane.queued = true;
            waiting.add(lane);
        }
    }

    private boolean matches(Session session) {
        return session.db() == db
                && session.noTouch() == noTouch
                && session.credentials().sameAs(login);
    }

    /** HELLO cannot fail on a link that is logged in, so it needs no wait. */
    void useProtocol(Link link, int wanted) {
        if (protocol != wanted) {
            protocol = wanted;
            link.write(Call.of(Resp.command("HELLO", Integer.toString(wanted)), reply -> {
                if (reply.isError()) {
                    link.abort("HELLO failed: " + reply.text());
                }
            }));
        }
    }

    private void switchTo(Lane lane, Link link) {
        boolean wasUnrestricted = lane.session.credentials().isUnrestricted();
        List<Step> steps = steps(lane.session);
        switching = true;
        loop.pacer.hurry();
        link.write(steps.stream().map(Step::command).toList(), replies -> {
            if (!link.isOpen()) {
                return;
            }
            switching = false;
            Reply failure = null;
            for (int i = 0; i < steps.size(); i++) {
                if (!replies.get(i).isError()) {
                    steps.get(i).applied().run();
                } else if (steps.get(i).needed() && failure == null) {
                    failure = replies.get(i);
                }
            }
            Credentials wanted = lane.session.credentials();
            if (failure != null && failure.isError("NOPERM") && wasUnrestricted) {
                // The user has lost rights since they were last read. The next try goes by the proxy's own user.
                wanted.setUnrestricted(false);
            } else if (failure != null) {
                lane.refuseAll(switchError(wanted, failure));
            }
            flushSoon();
        });
    }

    private List<Step> steps(Session target) {
        List<Step> steps = new ArrayList<>();
        Credentials wanted = target.credentials();
        Credentials own = node.ownCredentials();
        boolean setUp = target.db() != db || target.noTouch() != noTouch;
        // A user who may not SELECT still has to get back to database 0, so the proxy's own user does it.
        boolean byProxy = setUp && !wanted.isUnrestricted() && !wanted.sameAs(own);
        boolean reset = byProxy && !node.control().isPrivileged();
        if (reset) {
            steps.add(new Step(Resp.command("RESET"), true, this::wasReset));
        }
        Credentials first = byProxy && !reset ? own : wanted;
        if (reset || !first.sameAs(login)) {
            steps.add(new Step(first.auth(), first == wanted, () -> login = first));
        }
        if (target.db() != (reset ? 0 : db)) {
            steps.add(new Step(Resp.select(target.db()), true, () -> db = target.db()));
        }
        if (target.noTouch() != (noTouch && !reset)) {
            byte[] command = Resp.command("CLIENT", "NO-TOUCH", target.noTouch() ? "on" : "off");
            steps.add(new Step(command, true, () -> noTouch = target.noTouch()));
        }
        if (first != wanted) {
            steps.add(new Step(wanted.auth(), true, () -> login = wanted));
        }
        return steps;
    }

    private void endTracking() {
        if (tracks) {
            tracks = false;
            upstreams.homeLoop().execute(() -> node.listener(Budget.Use.DATA).lost(node));
        }
    }

    @Override
    boolean takesPushes() {
        return tracks;
    }

    /** The only push here says that control has gone, which has flushed the caches already. */
    @Override
    boolean push(Reply frame) {
        return frame.type() == '>';
    }

    private void wasReset() {
        endTracking();
        login = null;
        db = 0;
        protocol = 2;
        noTouch = false;
    }

    private static Reply switchError(Credentials credentials, Reply failure) {
        if (failure.isError("WRONGPASS")) {
            credentials.markRefused();
            return credentials.isAnonymous() ? NO_AUTH : Credentials.NO_LONGER_ACCEPTED;
        }
        return failure.isPassingError()
                ? Reply.notSent(NotSent.SET_UP_REFUSED, failure.bytes())
                : Reply.notSent(NotSent.SET_UP_REFUSED, failure.text());
    }

    Lease newLease(Link link, Lane lane) {
        lease = new Lease(this, link, lane);
        return lease;
    }

    void release(Lease released, boolean switched) {
        if (lease == released) {
            lease = null;
            // The lanes that the lease held up go first.
            if (waiting.remove(released.lane)) {
                waiting.add(released.lane);
            }
            db = switched ? -1 : db;
            login = switched ? null : login;
            flushSoon();
        }
    }

    @Override
    boolean isHeld() {
        return lease != null;
    }

    @Override
    void linkLost(boolean wasReady) {
        endTracking();
        switching = false;
        lease = null;
        loop.atEndOfTurn(() -> List.copyOf(waiting).forEach(Lane::purge));
    }

    @Override
    void expire(long arrivedBeforeNanos) {
        for (Lane lane : List.copyOf(waiting)) {
            lane.refuse(arrivedBeforeNanos, notSent());
        }
    }
}
