package io.respool.lane;

import io.respool.connection.Budget;
import io.respool.connection.Connection;
import io.respool.connection.Endpoint;
import io.respool.connection.Hello;
import io.respool.connection.SessionSwitch;
import io.respool.link.Call;
import io.respool.link.Credentials;
import io.respool.link.Exchange;
import io.respool.link.Link;
import io.respool.link.Session;
import io.respool.link.Traits;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A connection that carries clients' commands: one reply for each, pipelined. Its lanes take turns. A change of user
 * or database can fail, so it waits for Redis's OK before the lane's batch is written.
 */
final class DataConnection extends Connection {
    private static final Reply PAUSED_FOR_GOOD = Reply.notSent(NotSent.STOPPING, "the pool is paused, and stopping");
    private static final long LOADING_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    /** A shorter silence is taken for a slow command, behind which a client that sends and leaves is still served. */
    private static final long OUTAGE_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** How long no holder gets the lease after another lane had to wait for one. */
    private static final long CONTESTED_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final DataConnections group;
    private final ArrayDeque<Lane> waiting = new ArrayDeque<>();
    private final SessionSwitch session;
    private @Nullable Lease lease;
    private @Nullable Lane holdersLane;

    /** Whether Redis may be tracking keys for this link, and so for clients' caches. */
    private boolean tracks;

    /** The id of the control connection that its invalidations go to; null if tracking has yet to be asked for. */
    private @Nullable String redirectedTo;

    /** Whether tracking is on, by Redis's answers so far. */
    private boolean trackingIsOn;

    private boolean switching;

    /** Whether the link has as much in flight as Redis's limits allow. */
    private boolean full;

    private long usedNanos;
    private final Deadline contested;

    DataConnection(DataConnections group, Endpoint node, Loop loop) {
        super(node, loop, Budget.Use.DATA);
        this.group = group;
        session = new SessionSwitch(node, this::endTracking);
        usedNanos = loop.nanos();
        contested = new Deadline(loop);
    }

    void enqueue(Lane lane) {
        if (!lane.queued) {
            lane.queued = true;
            waiting.add(lane);
            flushSoon();
        }
    }

    /** Gives a lane that has nothing in flight to another connection. */
    void handOver(Lane lane, DataConnection heir) {
        waiting.remove(lane);
        lane.queued = false;
        lane.connection = heir;
        lane.delayed();
        heir.enqueue(lane);
    }

    /** The lanes that have something to write. */
    List<Lane> waitingLanes() {
        waiting.removeIf(lane -> {
            lane.queued = !lane.isEmpty();
            return !lane.queued;
        });
        return List.copyOf(waiting);
    }

    /** Whether a request sent now would not have to wait behind a slow one. */
    boolean isHealthy() {
        Link link = readyLink();
        return link != null
                && !link.isStalled()
                && !link.isBraked()
                && link.progress.blockedNanos() < endpoint.overdueNanos();
    }

    @Override
    public boolean hasUnsent() {
        return !waitingLanes().isEmpty();
    }

    /** A write that waits while the server answers others may be paused. If its client has left, it must not run. */
    @Override
    protected void stalledAlone(Link link) {
        Exchange head = link.head();
        Credentials user = session.login();
        if (!endpoint.areWritesPaused()) {
            if (head != null && head.has(Traits.PAUSABLE) && user != null) {
                group.owner.suspectWritePause(user);
            }
        } else if (link.carries(exchange -> exchange.has(Traits.PAUSABLE)) && !link.carries(Exchange::isAwaited)) {
            link.hangUp("the clients whose writes were paused on it have left");
        }
    }

    @Override
    public boolean canBeBypassed() {
        return group.hasHealthy();
    }

    /** Whether requests wait here for an outage, a failover or a pause of the proxy to end. */
    boolean isInterrupted() {
        Link link = link();
        return isDown()
                || isDeposed()
                || upstreams.isPaused()
                || (link != null && link.isStalled() && link.progress.silentNanos() > OUTAGE_NANOS);
    }

    /** The same, or for a pause of writes. */
    boolean isDelaying() {
        return isInterrupted() || endpoint.areWritesPaused();
    }

    /** Whether a lease keeps that lane off the link. */
    boolean shutsOut(Lane lane) {
        return lease != null && (lease.isExclusive() || !session.matches(lane.session) || !lane.passesLease());
    }

    boolean isLeased() {
        return lease != null;
    }

    /** Whether a holder could have the lease at once, and is likely to keep it for a while. */
    boolean isFreeToHold() {
        return lease == null
                && isHealthy()
                && !contested.isPending()
                && waiting.stream().noneMatch(Lane::hasClaims);
    }

    /** The lane by which holders of that session claim the lease. */
    Lane holdersLane(Session wanted) {
        if (holdersLane == null || holdersLane.connection != this || !holdersLane.session.equals(wanted)) {
            holdersLane = new Lane(wanted, Traffic.COMMITS, this);
        }
        return holdersLane;
    }

    /** Asks the holder of the lease to give it up, and returns whether there is one. */
    boolean askForLease() {
        if (lease != null) {
            lease.giveWayIfPaused();
        }
        if (lease == null || !lease.hasHolder()) {
            return false;
        }
        contested.set(CONTESTED_NANOS);
        lease.askFor();
        return true;
    }

    /** Whether no client's command is in flight, and no commit is under way. */
    boolean isQuiet() {
        Link link = link();
        return link == null || (!link.carriesForClients() && (lease == null || !lease.isCommitting()));
    }

    /** For how long no client has had any use of it. */
    long unusedNanos(long now) {
        return now - usedNanos;
    }

    boolean tracks() {
        return tracks;
    }

    @Override
    protected void greeted(Link link, @Nullable Credentials own, Reply hello, boolean open) {
        session.greeted(own, Hello.protocol(hello));
        if (!upstreams.joinsCluster() && hello.fieldText("mode").equals("cluster")) {
            link.maskRedirects();
        }
        awaitLoaded(link);
    }

    /** Requests wait for a restarted Redis to load its data, rather than fail. */
    private void awaitLoaded(Link link) {
        link.send(Call.of(Resp.command("PING"), reply -> {
            if (reply.isError("LOADING")) {
                notReadyBecause("Redis is loading its data");
                loop.after(LOADING_RETRY_NANOS, () -> awaitLoaded(link));
            } else if (link.isOpen()) {
                becomeReady();
                usedNanos = loop.now();
                group.becameReady();
            }
        }));
    }

    @Override
    protected void flush(Link link) {
        if (lease != null) {
            lease.advance();
        }
        if (upstreams.isPaused()) {
            waiting.forEach(Lane::delayed);
            return;
        }
        if (link.isBraked()) {
            group.avoid(this);
        }
        full = false;
        boolean shutOut = false;
        for (int turns = waiting.size(); turns > 0 && !switching && !full && link.isWritable(); turns--) {
            Lane lane = waiting.remove();
            if (!lane.prepareTurn()) {
                requeue(lane);
            } else if (shutsOut(lane)) {
                shutOut = true;
                waiting.add(lane);
            } else if (session.matches(lane.session)) {
                write(lane, link);
            } else {
                waiting.addFirst(lane);
                switchTo(lane, link);
            }
        }
        if (!waiting.isEmpty()) {
            waiting.forEach(Lane::delayed);
            if (shutOut || link.isStalled() || link.isBraked()) {
                group.reroute(this);
            }
        }
    }

    @Override
    protected void cannotFlush() {
        if (lease != null) {
            lease.advance();
        }
        waiting.forEach(Lane::delayed);
        group.reroute(this);
    }

    private void write(Lane lane, Link link) {
        usedNanos = loop.now();
        session.useProtocol(link, lane.session.protocol());
        long written = link.written();
        full = !lane.writeTo(link);
        if (full && link.written() == written) {
            // It keeps its turn. What needs an idle link would otherwise never find one.
            waiting.addFirst(lane);
            return;
        }
        if (lease == null && !full) {
            lane.grantLease(link);
        }
        requeue(lane);
        if (lane.hasClaims() && !full && !endpoint.areWritesPaused()) {
            flushSoon();
        }
    }

    private void requeue(Lane lane) {
        lane.queued = !lane.isEmpty();
        if (lane.queued) {
            waiting.add(lane);
        }
    }

    @Override
    public void wasRead() {
        if (full) {
            flushSoon();
        }
    }

    /** Sets the link up for exchanges with the trait {@link Traits#TRACKS}. */
    void track(Link link) {
        tracks = true;
        // On another server, control's id may be some other client's. Redis refuses an empty one.
        String control = endpoint.isSplit() ? "" : endpoint.control().id();
        if (!control.equals(redirectedTo)) {
            redirectedTo = control;
            link.write(Call.of(Resp.command("CLIENT", "TRACKING", "on", "OPTIN", "REDIRECT", control), reply -> {
                if (!reply.isError()) {
                    trackingIsOn = tracks;
                } else if (link.isOpen()) {
                    redirectFailed(link);
                }
            }));
        }
    }

    /** If tracking was on, what has been read since is tracked for a control connection that has gone. */
    private void redirectFailed(Link link) {
        redirectedTo = null;
        if (trackingIsOn) {
            turnTrackingOff(link, group.owner::trackingEnded);
            group.owner.trackingEnded();
        }
    }

    private void turnTrackingOff(Link link, Runnable done) {
        redirectedTo = null;
        link.send(Call.of(Resp.command("CLIENT", "TRACKING", "off"), reply -> {
            if (!reply.isError()) {
                trackingIsOn = false;
            } else if (!reply.isPassingError()) {
                link.quit("its tracking cannot be turned off");
            }
            done.run();
        }));
    }

    void useProtocol(Link link, int wanted) {
        session.useProtocol(link, wanted);
    }

    private void switchTo(Lane lane, Link link) {
        switching = true;
        loop.pacer.hurry();
        session.switchTo(lane.session, link, error -> {
            switching = false;
            if (error != null) {
                lane.refuseAll(error);
            }
            flushSoon();
        });
    }

    private void endTracking() {
        if (tracks) {
            tracks = false;
            trackingIsOn = false;
            redirectedTo = null;
            group.owner.trackingEnded();
        }
    }

    @Override
    public boolean takesPushes() {
        return tracks;
    }

    /** The only push here says that control has gone, which has flushed the caches already. */
    @Override
    public boolean push(Reply frame) {
        return frame.type() == '>';
    }

    Lease newLease(Link link, Lane lane, Lease.@Nullable Holder holder) {
        lease = new Lease(this, link, lane, holder);
        return lease;
    }

    void release(Lease released, boolean switched) {
        if (lease == released) {
            lease = null;
            // The lanes that the lease held up go first.
            if (waiting.remove(released.lane)) {
                waiting.add(released.lane);
            }
            if (switched) {
                session.forget();
            }
            flushSoon();
        }
    }

    @Override
    public void retire(long graceNanos, boolean isDeposed) {
        super.retire(graceNanos, isDeposed);
        askForLease();
        flushSoon();
    }

    @Override
    protected boolean isOptional() {
        return group.canDoWithout(this);
    }

    @Override
    protected boolean isHeld() {
        return lease != null;
    }

    @Override
    protected boolean takesHeartbeat() {
        return lease == null || lease.hasHolder();
    }

    @Override
    protected boolean isWorthKeeping(Link link) {
        return (tracks || lease != null) && waiting.isEmpty() && isQuiet();
    }

    @Override
    protected void timeOutInFlight(Link link) {
        link.timeOutAllButPops();
    }

    @Override
    protected void linkLost(boolean wasReady) {
        endTracking();
        switching = false;
        if (lease != null) {
            lease.linkLost();
            lease = null;
        }
        waiting.forEach(Lane::purgeSoon);
        flushSoon();
    }

    @Override
    protected void expire(long arrivedBeforeNanos) {
        if (lease != null || !waiting.isEmpty()) {
            refuse(arrivedBeforeNanos, notSent());
        }
    }

    private void refuse(long arrivedBeforeNanos, Reply why) {
        if (lease != null) {
            lease.expire(arrivedBeforeNanos, why);
        }
        for (Lane lane : waitingLanes()) {
            lane.refuse(arrivedBeforeNanos, why);
        }
    }

    @Override
    protected void tick(long now) {
        super.tick(now);
        Link ready = readyLink();
        if (tracks && !group.owner.hasCaches() && ready != null && ready.isIdle() && lease == null) {
            if (trackingIsOn) {
                // A client that comes meanwhile turns it on again for its own reads, and needs no flush.
                turnTrackingOff(ready, () -> {});
            } else {
                tracks = false;
            }
        }
        if (upstreams.isRefusing()) {
            refuse(now + 1, PAUSED_FOR_GOOD);
        }
        if (lease != null || !waiting.isEmpty()) {
            usedNanos = now;
            flushSoon();
            if (isDelaying()) {
                waiting.forEach(Lane::purgeSoon);
            }
        } else if (link() != null && !isQuiet()) {
            usedNanos = now;
        }
    }
}
