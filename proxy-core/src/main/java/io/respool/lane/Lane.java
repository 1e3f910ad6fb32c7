package io.respool.lane;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.command.Command;
import io.respool.connection.Endpoint;
import io.respool.link.Call;
import io.respool.link.Coalescer;
import io.respool.link.Exchange;
import io.respool.link.Link;
import io.respool.link.Session;
import io.respool.link.Traits;
import io.respool.link.Unsent;
import io.respool.net.Loop;
import io.respool.net.PendingTask;
import io.respool.resp.Reply;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The unsent commands of the clients that share one session and one data connection. What one client adds to a lane
 * runs in that order. A client may change lanes, and a lane may change connections, only while it has nothing in
 * flight. Confined to its loop.
 */
public final class Lane {

    /**
     * A wish for the connection's lease.
     *
     * @param holder null for the short lease of one commit
     */
    record Claim(
            long arrivalNanos,
            BooleanSupplier cutOff,
            Lease.@Nullable Holder holder,
            Consumer<Lease> granted,
            Consumer<Reply> refused) {}

    final Session session;
    final Traffic traffic;
    DataConnection connection;
    boolean queued;
    long usedNanos;

    private final Loop loop;
    private final Unsent next = new Unsent();
    private final ArrayDeque<Claim> claims = new ArrayDeque<>();
    private final Coalescer coalescer = new Coalescer();

    /** What waits for the end of a write pause, and the clients that it is from. */
    private final Unsent paused = new Unsent();

    private final Set<Object> pausedSenders = Collections.newSetFromMap(new IdentityHashMap<>(1));

    /** The link last written to, and how many exchanges had been written to it by then. */
    private @Nullable Link writtenTo;

    private long writtenCount;
    private boolean purgeDue;
    private final PendingTask purger;
    private boolean retired;

    Lane(Session session, Traffic traffic, DataConnection connection) {
        this.session = session;
        this.traffic = traffic;
        this.connection = connection;
        loop = connection.loop;
        purger = new PendingTask(loop::atEndOfTurn, this::purge);
        usedNanos = loop.now();
    }

    /** Whether clients should move to another lane as soon as they may. */
    public boolean isRetired() {
        return retired;
    }

    void retire() {
        retired = true;
    }

    public Session session() {
        return session;
    }

    private Endpoint node() {
        return connection.endpoint;
    }

    public long waitingBytes() {
        return next.size();
    }

    /** The size of the requests that are ahead of what is added now, in the lanes of its connection or on the link. */
    public long unansweredBytes() {
        Link link = connection.link();
        return connection.waitingLanes().stream().mapToLong(Lane::waitingBytes).sum()
                + (link == null ? 0 : link.requestBytes());
    }

    /** Whether what is added now may have to wait for an outage, a failover, a pause or a stalled link. */
    public boolean isDelayed() {
        return connection.isDelaying();
    }

    /**
     * Adds an exchange, borrowing its bytes from the buffer.
     *
     * @param traits those of its commands together. {@link Command#COALESCES} is a promise that it is one read from a
     *     client with nothing else in flight
     */
    public void add(Exchange exchange, ByteBuf in, int index, int length, int traits) {
        assert loop.isCurrent();
        exchange.forClient(traits, session.credentials());
        connection.endpoint.limits().weigh(exchange, in, index, length);
        loop.counters.waiting += exchange.commands();
        if (exchange.has(Command.COALESCES)
                && !exchange.has(Command.FENCED)
                && connection.upstreams.coalescesReads()
                && coalescer.join(exchange, in, index, length)) {
            next.countFollower();
            loop.counters.coalesced++;
            return;
        }

        (followPause() && waitsForPause(exchange) ? paused : next).add(exchange, in, index, length);
        usedNanos = loop.now();
        connection.enqueue(this);
        if (exchange.isUnwanted(true)) {
            purgeSoon();
        }
    }

    public void add(Call call, int traits) {
        call.arrived(loop.now());
        add(call, Unpooled.wrappedBuffer(call.request), 0, call.request.length, traits);
    }

    /** Asks for the connection's lease for one commit, after what the lane holds now. It is refused if the test passes first. */
    public void lease(BooleanSupplier cutOff, Consumer<Lease> granted, Consumer<Reply> refused) {
        claim(new Claim(loop.now(), cutOff, null, granted, refused));
    }

    void claim(Claim claim) {
        assert loop.isCurrent();
        claims.add(claim);
        usedNanos = loop.now();
        connection.enqueue(this);
    }

    /** Drops the exchanges and claims that are cut off, before anything more is written. */
    public void purgeSoon() {
        assert loop.isCurrent();
        purgeDue = true;
        purger.schedule();
    }

    /** Notes that its exchanges are waiting past their turn, in which time they may be cut off. */
    void delayed() {
        purgeDue = true;
    }

    /** Drops what is cut off, and what is held back for clients that have left. */
    void purge() {
        purgeDue = false;
        boolean interrupted = connection.isInterrupted();
        List<Exchange> dropped = new ArrayList<>();
        next.remove(exchange -> exchange.isUnwanted(interrupted), dropped);
        paused.remove(exchange -> exchange.isUnwanted(true), dropped);
        refuse(dropped, claim -> claim.cutOff().getAsBoolean(), Reply.WITHDRAWN);
    }

    /** Answers with that error all that arrived before that time. */
    void refuse(long arrivedBeforeNanos, Reply error) {
        List<Exchange> refused = new ArrayList<>();
        paused.remove(exchange -> exchange.arrivedBefore(arrivedBeforeNanos), refused);
        next.remove(exchange -> exchange.arrivedBefore(arrivedBeforeNanos), refused);
        refuse(refused, claim -> claim.arrivalNanos() - arrivedBeforeNanos < 0, error);
    }

    void refuseAll(Reply error) {
        refuse(loop.nanos() + 1, error);
    }

    private void refuse(List<Exchange> removed, Predicate<Claim> whichClaims, Reply error) {
        if (!removed.isEmpty()) {
            coalescer.clear();
            pausedSenders.clear();
            addPausedSenders(pausedSenders);
        }
        List<Claim> refusedClaims = new ArrayList<>();
        claims.removeIf(claim -> whichClaims.test(claim) && refusedClaims.add(claim));
        for (Exchange exchange : removed) {
            loop.counters.waiting -= exchange.commands();
            exchange.refuse(error);
        }
        refusedClaims.forEach(claim -> claim.refused().accept(error));
    }

    /** Sets writes aside as a write pause begins, and puts them back in front as it ends. Returns whether one is on. */
    private boolean followPause() {
        boolean on = connection.endpoint.areWritesPaused();
        if (on && (next.traits() & Traits.PAUSABLE) != 0) {
            next.moveTo(paused, this::waitsForPause);
        } else if (!on && !paused.isEmpty()) {
            next.moveTo(paused);
            paused.moveTo(next);
            purgeDue = true;
        }
        if (paused.isEmpty() && !pausedSenders.isEmpty()) {
            pausedSenders.clear();
        }
        return on;
    }

    private boolean waitsForPause(Exchange exchange) {
        Object sender = exchange.sender();
        if (exchange.has(Command.COALESCES)) {
            return false;
        }
        if (exchange.has(Traits.PAUSABLE) && sender != null) {
            pausedSenders.add(sender);
        }
        return exchange.has(Traits.PAUSABLE) || (sender == null ? !paused.isEmpty() : pausedSenders.contains(sender));
    }

    /** Adds the clients whose commands wait for the end of a write pause. */
    void addPausedSenders(Set<Object> senders) {
        paused.addSenders(senders);
    }

    boolean isEmpty() {
        return next.isEmpty() && paused.isEmpty() && claims.isEmpty();
    }

    /** Drops or sets aside what must not be written now, and returns whether anything is left that may be. */
    boolean prepareTurn() {
        followPause();
        if (purgeDue) {
            purge();
        }
        return !next.isEmpty() || nextClaim() != null;
    }

    /** A commit would hold the lease for as long as writes are paused, so it does not get it then. */
    private @Nullable Claim nextClaim() {
        Claim first = claims.peek();
        return first == null || (first.holder() == null && node().areWritesPaused()) ? null : first;
    }

    boolean hasClaims() {
        return !claims.isEmpty();
    }

    /** Whether its batch may be written while another client holds the lease. */
    boolean passesLease() {
        return (next.traits() & Traits.TRANSACTION) == 0 && !next.isEmpty();
    }

    boolean hasInFlight() {
        return writtenTo != null && writtenTo.owes(writtenCount);
    }

    /** Writes as much as the link has room for, and returns whether that was all. */
    boolean writeTo(Link link) {
        if (!next.isEmpty()) {
            int before = next.load();
            coalescer.clear();
            if ((next.traits() & Traits.TRACKS) != 0) {
                connection.track(link);
            }
            link.write(next);
            if (next.load() != before) {
                loop.counters.waiting -= before - next.load();
                writtenTo = link;
                writtenCount = link.written();
            }
        }
        return next.isEmpty();
    }

    void grantLease(Link link) {
        Claim claim = nextClaim();
        if (claim != null) {
            claims.remove();
            if (claim.cutOff().getAsBoolean()) {
                claim.refused().accept(Reply.WITHDRAWN);
            } else {
                claim.granted().accept(connection.newLease(link, this, claim.holder()));
            }
        }
    }
}
