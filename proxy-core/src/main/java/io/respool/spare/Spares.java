package io.respool.spare;

import io.respool.connection.Budget;
import io.respool.connection.Upstreams;
import io.respool.link.Relay;
import io.respool.link.Session;
import io.respool.net.Deadline;
import io.respool.net.Loop;
import io.respool.net.Times;
import io.respool.node.Node;
import io.respool.node.Nodes;
import io.respool.node.OwnConnection;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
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
 * first, and MONITOR takes the connection for itself. Waiters {@link BlockRequest ask} for what time is left, and for a few
 * connections that are borrowed while the budget and Redis have room. No block needs CLIENT UNBLOCK, since each
 * has a short timeout. Confined to the home loop, but for {@link #requestBlock}.
 */
public final class Spares implements OwnConnection.Listener {
    public static final Reply TAKEN = Reply.notSent(NotSent.NO_ROOM, "the spare connection is in use for MONITOR");

    private static final int MOST_BORROWED = 3;

    /** How long a kind of use keeps its claim after it was last seen, since more of the same is likely. */
    private static final long CLAIM_NANOS = TimeUnit.SECONDS.toNanos(2);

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

    /** A wish to block. Equal requests count once. */
    public interface BlockRequest {
        boolean isWanted();

        /** Whether it competes with other clients of Redis. If not, polling serves it too, only later. */
        boolean isUrgent();

        /** Its turn has come. Returns null if it is no longer wanted. */
        @Nullable
        Block start(BlockHandle handle);
    }

    /** The connection of one block, for as long as that lasts. Any thread may call it. */
    public interface BlockHandle {
        /** Ends the block by closing its link. */
        void hangUp();

        /** Runs the task if Redis still has the link blocked, or will not say. Otherwise a reply is on its way, or lost. */
        void ifStillBlocked(Runnable task);
    }

    private final Upstreams upstreams;
    private final Loop home;
    private final Map<Node, Place> places = new HashMap<>();
    private final AtomicInteger blocks = new AtomicInteger();
    private OwnConnection.Listener monitor = node -> {};

    public Spares(Upstreams upstreams, Nodes nodes) {
        this.upstreams = upstreams;
        home = upstreams.homeLoop();
        nodes.listen(Budget.Use.SPARE, this);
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
        place.jobsClaim.set(CLAIM_NANOS);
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

    /** Any thread may call this. The request stands until it has had its turn or is no longer wanted. */
    public void requestBlock(Node node, BlockRequest request) {
        home.execute(() -> {
            Place place = place(node);
            (request.isUrgent() ? place.urgent : place.patient).add(request);
            place.advance();
        });
    }

    @Override
    public boolean push(Node node, Reply frame) {
        return monitor.push(node, frame);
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
    public boolean monitors(Node node) {
        return place(node).taken;
    }

    @Override
    public void askedBack(Node node) {
        place(node).shortOfRoom.set(CLAIM_NANOS);
    }

    private Place place(Node node) {
        assert home.isCurrent();
        return places.computeIfAbsent(node, Place::new);
    }

    /** One node's connections, and who waits for them. */
    private final class Place {
        final Node node;
        final BlockingConnection spare;
        final List<BlockingConnection> borrowed = new ArrayList<>();
        final Deque<Job> jobs = new ArrayDeque<>();
        final Set<BlockRequest> urgent = new LinkedHashSet<>();
        final Set<BlockRequest> patient = new LinkedHashSet<>();
        int links;
        boolean working;
        boolean taken;
        final Deadline jobsClaim = new Deadline(home);
        final Deadline urgentClaim = new Deadline(home);
        final Deadline shortOfRoom = new Deadline(home);
        final Deadline noBorrowing = new Deadline(home);
        final Deadline swept = new Deadline(home);

        Place(Node node) {
            this.node = node;
            spare = new BlockingConnection(this);
        }

        boolean isBlocking() {
            return spare.block != null || borrowed.stream().anyMatch(blocker -> blocker.block != null);
        }

        boolean isUnused() {
            return !working && jobs.isEmpty() && !isBlocking();
        }

        void tick(long now) {
            List.copyOf(borrowed).stream()
                    .filter(blocker -> blocker.block == null
                            && (now - blocker.usedNanos > CLAIM_NANOS || noBorrowing.isPendingAt(now)))
                    .forEach(BlockingConnection::giveBack);
            if (swept.renew(CLAIM_NANOS)) {
                urgent.removeIf(request -> !request.isWanted());
                patient.removeIf(request -> !request.isWanted());
            }
            advance();
        }

        void advance() {
            Job job = working || spare.block != null ? null : jobs.poll();
            if (job != null) {
                working = true;
                jobsClaim.set(CLAIM_NANOS);
                node.spare().send(job.commands(), replies -> {
                    working = false;
                    job.callback().accept(replies);
                    advance();
                });
            }
            grant(urgent);
            if (!urgentClaim.isPending()) {
                grant(patient);
            }
        }

        private void grant(Set<BlockRequest> requests) {
            while (!requests.isEmpty()
                    && !upstreams.isPaused()
                    && node.isUp()
                    && !node.isSplit()
                    && !shortOfRoom.isPending()) {
                BlockRequest request = requests.iterator().next();
                if (request.isWanted()) {
                    if (requests == urgent) {
                        urgentClaim.set(CLAIM_NANOS);
                    }
                    BlockingConnection blocker = freeConnection();
                    if (blocker == null) {
                        return;
                    }
                    blocker.start(request);
                }
                requests.remove(request);
            }
        }

        private @Nullable BlockingConnection freeConnection() {
            boolean mayBorrow = !noBorrowing.isPending();
            for (BlockingConnection blocker : borrowed) {
                if (blocker.block == null
                        && mayBorrow
                        && !Objects.requireNonNull(blocker.connection).isApart()) {
                    return blocker;
                }
            }
            if (!taken && !working && jobs.isEmpty() && spare.block == null && !jobsClaim.isPending()) {
                spare.connection = node.spare();
                return node.spare().isAffordable() && !node.spare().isApart() ? spare : null;
            }
            BlockingConnection blocker = new BlockingConnection(this);
            blocker.connection =
                    mayBorrow && borrowed.size() < MOST_BORROWED ? node.borrow(Budget.Use.SPARE, blocker) : null;
            return blocker.connection != null && borrowed.add(blocker) ? blocker : null;
        }
    }

    /** One connection on which a client can block. It listens to that connection only if it is borrowed. */
    private final class BlockingConnection implements OwnConnection.Listener {
        final Place place;

        @Nullable
        OwnConnection connection;

        @Nullable
        Block block;

        long usedNanos = home.nanos();
        private int begun;

        BlockingConnection(Place place) {
            this.place = place;
        }

        void start(BlockRequest request) {
            OwnConnection link = Objects.requireNonNull(connection);
            int number = ++begun;
            Block started = request.start(new BlockHandle() {
                @Override
                public void hangUp() {
                    duringBlock(link::hangUp);
                }

                @Override
                public void ifStillBlocked(Runnable task) {
                    duringBlock(() -> link.askRedisAboutLink(listing -> {
                        if (listing.isError()
                                ? !listing.isPassingError()
                                : listing.text().matches("(?s).* flags=\\w*b.*")) {
                            task.run();
                        }
                    }));
                }

                private void duringBlock(Runnable task) {
                    home.execute(() -> {
                        if (begun == number && block != null) {
                            task.run();
                        }
                    });
                }
            });
            if (started == null) {
                return;
            }
            block = started;
            blocks.incrementAndGet();
            link.expectSilence(true);
            Future<?> overdue = home.after(
                    TimeUnit.MILLISECONDS.toNanos(started.millis()) + Times.LATE_TIMEOUT,
                    () -> link.expectSilence(false));
            // A new connection may turn out to be on another server, where the client's data never comes.
            BooleanSupplier cutOff = () -> started.cutOff().getAsBoolean() || link.isApart();
            link.popIn(started.session(), started.command(), cutOff, started.relay(), reply -> {
                overdue.cancel(false);
                link.expectSilence(false);
                block = null;
                blocks.decrementAndGet();
                usedNanos = home.nanos();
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
            place.noBorrowing.set(5 * CLAIM_NANOS);
        }
    }
}
