package io.respool.spare;

import io.respool.net.Loop;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.upstream.Budget;
import io.respool.upstream.Node;
import io.respool.upstream.OwnConnection;
import io.respool.upstream.Relay;
import io.respool.upstream.Session;
import io.respool.upstream.Upstreams;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Shares each node's spare connection among the few things that really block. The proxy's own {@link Job jobs} come
 * first, and MONITOR takes the connection for itself. Waiters {@link Bid bid} for what time is left, and for a few
 * connections that are borrowed while the budget and Redis have room. No block needs CLIENT UNBLOCK, since each
 * has a short timeout. Confined to the home loop, but for {@link #bid}.
 */
public final class Spares implements OwnConnection.Listener {
    public static final Reply TAKEN = Reply.notSent(NotSent.NO_ROOM, "the spare connection is in use for MONITOR");

    private static final int MOST_BORROWED = 3;

    /** How long a kind of use keeps its claim after it was last seen, since more of the same is likely. */
    private static final long CLAIM_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** Redis looks at its timeouts ten times a second. */
    private static final long LATE_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** Commands of the proxy's own that end soon. */
    public record Job(List<byte[]> commands, Consumer<List<Reply>> callback) {}

    /** A client's command that blocks for at most that many milliseconds. It is not sent once it is cut off. */
    public record Block(
            Session session,
            byte[] command,
            long millis,
            BooleanSupplier cutOff,
            Relay relay,
            Consumer<Reply> callback) {}

    /** A wish to block. Equal bids count once. */
    public interface Bid {
        boolean isWanted();

        /** Whether it competes with other clients of Redis. If not, polling serves it too, only later. */
        boolean isUrgent();

        /**
         * Its turn has come.
         *
         * @param hangUp ends the block by closing its link; any thread may run it
         * @return null if it is no longer wanted
         */
        @Nullable
        Block start(Runnable hangUp);
    }

    private final Upstreams upstreams;
    private final Loop home;
    private final Map<Node, Place> places = new HashMap<>();
    private final AtomicInteger blocks = new AtomicInteger();
    private OwnConnection.Listener monitor = node -> {};

    public Spares(Upstreams upstreams) {
        this.upstreams = upstreams;
        home = upstreams.homeLoop();
        upstreams.listen(Budget.Use.SPARE, this);
        home.execute(() -> home.startTicking(now -> {
            places.values().removeIf(place -> place.node.isRetired() && place.isUnused());
            List.copyOf(places.values()).forEach(place -> place.tick(now));
        }));
    }

    /** Sets who is told of what comes unasked on a spare connection. Call it before any node opens. */
    public void listen(OwnConnection.Listener listener) {
        monitor = listener;
    }

    public void submit(Node node, Job job) {
        Place place = place(node);
        if (place.taken) {
            home.execute(() ->
                    job.callback().accept(Collections.nCopies(job.commands().size(), TAKEN)));
        } else {
            place.jobs.add(job);
            place.advance();
        }
    }

    /** Runs the job when its turn comes, and no other after it until {@link #giveBack}. */
    public void take(Node node, Job job) {
        submit(node, job);
        place(node).taken = true;
    }

    public void giveBack(Node node) {
        Place place = place(node);
        if (place.taken) {
            place.taken = false;
            if (place.spare.block == null) {
                node.spare().renew();
            }
        }
    }

    /** Whether a job would have to wait for a client's block or for MONITOR. It also keeps further blocks off for a while. */
    public boolean isOccupied(Node node) {
        Place place = place(node);
        place.jobsUntilNanos = home.nanos() + CLAIM_NANOS;
        return place.taken || place.spare.block != null;
    }

    /** How many jobs wait for their turn there. */
    public int queued(Node node) {
        return place(node).jobs.size();
    }

    /** A number that changes whenever the spare connection has a new link. */
    public int links(Node node) {
        return place(node).links;
    }

    /** Whether any client's command really blocks on Redis. */
    public boolean isBlocking() {
        return blocks() > 0;
    }

    /** How many do. Any thread may call this. */
    public int blocks() {
        return blocks.get();
    }

    /** Any thread may call this. The bid stands until it has had its turn or is no longer wanted. */
    public void bid(Node node, Bid bid) {
        home.execute(() -> {
            Place place = place(node);
            (bid.isUrgent() ? place.urgent : place.patient).add(bid);
            place.advance();
        });
    }

    @Override
    public boolean push(Node node, Reply frame) {
        return monitor.push(node, frame);
    }

    @Override
    public boolean mayHold(Node node, long bytes) {
        return monitor.mayHold(node, bytes);
    }

    @Override
    public void skipped(Node node, byte[] head) {
        monitor.skipped(node, head);
    }

    @Override
    public void lost(Node node) {
        monitor.lost(node);
    }

    @Override
    public void ready(Node node) {
        place(node).links++;
    }

    @Override
    public boolean holdsState(Node node) {
        Place place = places.get(node);
        return place != null && (place.taken || place.working || place.spare.block != null);
    }

    @Override
    public void askedBack(Node node) {
        place(node).shortUntilNanos = home.nanos() + CLAIM_NANOS;
    }

    private Place place(Node node) {
        assert home.isCurrent();
        return places.computeIfAbsent(node, Place::new);
    }

    /** One node's connections, and who waits for them. */
    private final class Place {
        final Node node;
        final Seat spare;
        final List<Seat> borrowed = new ArrayList<>();
        final Deque<Job> jobs = new ArrayDeque<>();
        final Set<Bid> urgent = new LinkedHashSet<>();
        final Set<Bid> patient = new LinkedHashSet<>();
        int links;
        boolean working;
        boolean taken;
        long jobsUntilNanos = home.nanos();
        long urgentUntilNanos = jobsUntilNanos;
        long shortUntilNanos = jobsUntilNanos;
        long noBorrowingUntilNanos = jobsUntilNanos;
        long sweptNanos = jobsUntilNanos;

        Place(Node node) {
            this.node = node;
            spare = new Seat(this);
        }

        boolean isBlocking() {
            return spare.block != null || borrowed.stream().anyMatch(seat -> seat.block != null);
        }

        boolean isUnused() {
            return !working && jobs.isEmpty() && !isBlocking();
        }

        void tick(long now) {
            List.copyOf(borrowed).stream()
                    .filter(seat ->
                            seat.block == null && (now - seat.keptUntilNanos > 0 || now - noBorrowingUntilNanos < 0))
                    .forEach(Seat::giveBack);
            if (now - sweptNanos > CLAIM_NANOS) {
                sweptNanos = now;
                urgent.removeIf(bid -> !bid.isWanted());
                patient.removeIf(bid -> !bid.isWanted());
            }
            advance();
        }

        void advance() {
            Job job = working || spare.block != null ? null : jobs.poll();
            if (job != null) {
                working = true;
                jobsUntilNanos = home.nanos() + CLAIM_NANOS;
                node.spare().send(job.commands(), replies -> {
                    working = false;
                    job.callback().accept(replies);
                    advance();
                });
            }
            grant(urgent);
            if (home.nanos() - urgentUntilNanos >= 0) {
                grant(patient);
            }
        }

        private void grant(Set<Bid> bids) {
            while (!bids.isEmpty()
                    && !upstreams.isPaused()
                    && node.isUp()
                    && !node.isSplit()
                    && home.nanos() - shortUntilNanos >= 0) {
                Bid bid = bids.iterator().next();
                if (bid.isWanted()) {
                    urgentUntilNanos = bids == urgent ? home.nanos() + CLAIM_NANOS : urgentUntilNanos;
                    Seat seat = freeSeat();
                    if (seat == null) {
                        return;
                    }
                    seat.start(bid);
                }
                bids.remove(bid);
            }
        }

        private @Nullable Seat freeSeat() {
            boolean mayBorrow = home.nanos() - noBorrowingUntilNanos >= 0;
            for (Seat seat : borrowed) {
                if (seat.block == null
                        && mayBorrow
                        && !Objects.requireNonNull(seat.connection).isApart()) {
                    return seat;
                }
            }
            if (!taken && !working && jobs.isEmpty() && spare.block == null && home.nanos() - jobsUntilNanos >= 0) {
                spare.connection = node.spare();
                return node.spare().isAffordable() && !node.spare().isApart() ? spare : null;
            }
            Seat seat = new Seat(this);
            seat.connection = mayBorrow && borrowed.size() < MOST_BORROWED ? node.borrow(Budget.Use.SPARE, seat) : null;
            return seat.connection != null && borrowed.add(seat) ? seat : null;
        }
    }

    /** One connection on which a client can block. It listens to that connection only if it is borrowed. */
    private final class Seat implements OwnConnection.Listener {
        final Place place;

        @Nullable
        OwnConnection connection;

        @Nullable
        Block block;

        long keptUntilNanos = home.nanos() + CLAIM_NANOS;
        private int turn;

        Seat(Place place) {
            this.place = place;
        }

        void start(Bid bid) {
            OwnConnection link = Objects.requireNonNull(connection);
            int thisTurn = ++turn;
            Block started = bid.start(() -> home.execute(() -> {
                if (turn == thisTurn && block != null) {
                    link.hangUp();
                }
            }));
            if (started == null) {
                return;
            }
            block = started;
            blocks.incrementAndGet();
            link.expectSilence(true);
            Future<?> overdue = home.after(
                    TimeUnit.MILLISECONDS.toNanos(started.millis()) + LATE_NANOS, () -> link.expectSilence(false));
            // A new connection may turn out to be on another server, where the client's data never comes.
            BooleanSupplier cutOff = () -> started.cutOff().getAsBoolean() || link.isApart();
            link.popIn(started.session(), started.command(), cutOff, started.relay(), reply -> {
                overdue.cancel(false);
                link.expectSilence(false);
                block = null;
                blocks.decrementAndGet();
                keptUntilNanos = home.nanos() + CLAIM_NANOS;
                started.callback().accept(reply);
                home.execute(place::advance);
            });
        }

        void giveBack() {
            place.borrowed.remove(this);
            Objects.requireNonNull(connection).giveBack();
        }

        @Override
        public void lost(Node node) {
            place.borrowed.remove(this);
        }

        @Override
        public void askedBack(Node node) {
            place.noBorrowingUntilNanos = home.nanos() + 5 * CLAIM_NANOS;
        }
    }
}
