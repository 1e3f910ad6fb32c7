package io.respool.transaction;

import io.respool.config.Settings;
import io.respool.feature.Caller;
import io.respool.feature.ClientState;
import io.respool.lane.Lease;
import io.respool.link.Session;
import io.respool.node.Node;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import io.respool.route.Redirect;
import io.respool.route.Router;
import io.respool.route.Slots;
import io.respool.transaction.VirtualWatches.Mark;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One client's watched keys, from its first WATCH to the end of the EXEC that they guard. It is <i>real</i> if a
 * connection is free: a WATCH on a leased link, which is exact and leaves nothing in Redis. Otherwise, or when others
 * want the link, it is <i>virtual</i>: see {@link VirtualWatches}. Confined to its client's loop.
 */
final class Watch implements Lease.Holder {
    private enum State {
        /** It has neither a lease nor armed keys yet. */
        UNPLACED,
        REAL,
        VIRTUAL,
        /** A change may have been missed, or it is over. No EXEC commits under it. */
        DIRTY
    }

    final Set<WatchedKey> keys = new LinkedHashSet<>(2);
    private final Caller client;
    private final Router router;
    private final LeaseHolders holders;
    private final VirtualWatches virtual;
    private final Patience patience;
    private State state = State.UNPLACED;
    private String reason = "new";
    private @Nullable Node node;
    private @Nullable Lease lease;
    private @Nullable Mark mark;

    /** That of its latest WATCH. The client may lose its login while this waits for a connection. */
    private @Nullable Session asked;

    /** What answers the first WATCH, while it is being placed. */
    private Consumer<byte[]> placed = reply -> {};

    /** The steps that wait for an exchange with Redis to end; null if there is none. */
    private @Nullable List<Runnable> waiting;

    private long heldSinceNanos;
    private long chargedBytes;
    private boolean askedFor;

    /** One client's standing among those that take turns at a lease, where their watches cannot become virtual. */
    static final class Patience {
        private static final long LEAST_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
        /** Others wait for this long, so a client that leaves its watches open must not be able to lengthen it. */
        private static final long MOST_NANOS = 16 * LEAST_NANOS;

        /** How long it may keep a lease that others want. */
        private long nanos = LEAST_NANOS;

        /** How many of its tries have been aborted for want of a lease, since one was last sent. */
        private int aborts;

        /** Each next try gets its turn sooner and keeps it longer, so that one of them commits. */
        private void ranOut() {
            aborts++;
            nanos = Math.min(2 * nanos, MOST_NANOS);
        }
    }

    Watch(Caller client, Router router, LeaseHolders holders, Patience patience) {
        this.router = router;
        this.client = client;
        this.holders = holders;
        this.patience = patience;
        virtual = holders.virtual;
    }

    private void moveTo(State next, String why) {
        assert client.loop().isCurrent();
        assert next.compareTo(state) > 0 || next == State.DIRTY : this + " cannot become " + next;
        state = next;
        reason = why;
        if (next != State.REAL) {
            holders.remove(this);
        }
    }

    /** Of those that wait for a lease, the one with the highest goes first. */
    int priority() {
        return patience.aborts;
    }

    boolean isDirty() {
        return state == State.DIRTY || (state == State.VIRTUAL && mark().isDirty());
    }

    Node node() {
        return Objects.requireNonNull(node);
    }

    Mark mark() {
        return Objects.requireNonNull(mark);
    }

    /** Serves WATCH. If that fails the watch is dirty, so that a client that has pipelined its EXEC cannot commit unguarded. */
    void add(List<String> names) {
        ClientState now = client.state();
        Set<WatchedKey> fresh = new LinkedHashSet<>(2);
        long bytes = 0;
        for (String name : names) {
            WatchedKey key = new WatchedKey(now.verified().credentials(), now.db, name);
            bytes += !keys.contains(key) && fresh.add(key) ? key.cost() : 0;
        }
        Settings settings = router.upstreams().settings();
        if (router.slot(names) == Slots.SEVERAL) {
            refuse(Slots.CROSS_SLOT);
        } else if (keys.size() + fresh.size() > settings.get(Settings.MAX_WATCHED_KEYS)) {
            refuse(Resp.ownError("too many watched keys (see max-watched-keys)"));
        } else if (client.account().held() + bytes > settings.get(Settings.CLIENT_INPUT_LIMIT)) {
            refuse(Resp.ownError("too many watched keys (see client-input-limit)"));
        } else if (fresh.isEmpty()) {
            client.reply(Resp.OK);
        } else {
            asked = now.session();
            chargedBytes += bytes;
            client.account().charge(bytes);
            holders.watchedKeys.addAndGet(fresh.size());
            keys.addAll(fresh);
            now.watchedKeys = keys.size();
            client.sequence().afterReplies(() -> {
                Consumer<byte[]> answer = client.sequence().await(client::reply);
                whenIdle(() -> guard(fresh, answer));
            });
        }
    }

    private void refuse(byte[] error) {
        spoil("a WATCH was refused");
        client.reply(error);
    }

    /** Runs the step once no exchange with Redis is under way for this watch. */
    private void whenIdle(Runnable step) {
        if (waiting == null) {
            step.run();
        } else {
            waiting.add(step);
        }
    }

    private void beginExchange() {
        waiting = new ArrayList<>();
    }

    private void endExchange() {
        List<Runnable> steps = Objects.requireNonNull(waiting);
        waiting = null;
        steps.forEach(this::whenIdle);
    }

    private void guard(Set<WatchedKey> fresh, Consumer<byte[]> answer) {
        Node owner = router.topology().owner(fresh.iterator().next().name());
        if (node != null && node != owner) {
            spoil("its keys are on several nodes");
        }
        node = owner;
        beginExchange();
        placed = reply -> {
            answer.accept(reply);
            endExchange();
        };
        switch (state) {
            case UNPLACED -> place();
            case REAL -> watchOnLease(fresh);
            case VIRTUAL ->
                arm(fresh, armed -> {
                    if (!armed) {
                        spoil("more keys could not be armed");
                    }
                    placed.accept(Resp.OK);
                });
            case DIRTY -> placed.accept(Resp.OK);
        }
    }

    private void place() {
        if (!virtual.mayArm(node())) {
            holders.awaitLease(this);
        } else if (holders.areCrowded() || !tryHold()) {
            arm(keys, armed -> {
                if (state == State.DIRTY) {
                    placed.accept(Resp.OK);
                } else if (armed) {
                    moveTo(State.VIRTUAL, "no connection was free");
                    placed.accept(Resp.OK);
                } else {
                    releaseMark();
                    holders.awaitLease(this);
                }
            });
        }
    }

    private void arm(Collection<WatchedKey> more, Consumer<Boolean> callback) {
        mark = mark == null ? new Mark(node()) : mark;
        virtual.arm(mark, more, armed -> client.loop().execute(() -> callback.accept(armed)));
    }

    /** Asks for a free connection. Unless it returns false, {@link #granted} or {@link #refused} follows. */
    boolean tryHold() {
        return node().data(client.loop()).tryHold(Objects.requireNonNull(asked), client.lifetime()::isCutOff, this);
    }

    /** No connection came free in time. The client is told OK, and tries again after its EXEC has aborted. */
    void gaveUp() {
        patience.ranOut();
        virtual.expectRetry(keys);
        spoil("no connection came free");
        placed.accept(
                node().isUp() || node().isRetired()
                        ? Resp.OK
                        : Reply.notSent(NotSent.UNREACHABLE, node() + ": " + node().problem())
                                .bytes());
    }

    @Override
    public void granted(Lease given) {
        if (state == State.DIRTY) {
            given.release(false);
            placed.accept(Resp.OK);
            return;
        }
        lease = given;
        heldSinceNanos = client.loop().nanos();
        moveTo(State.REAL, "a connection was free");
        holders.add(this);
        watchOnLease(keys);
    }

    @Override
    public void refused(Reply why) {
        failed(why);
    }

    private void watchOnLease(Collection<WatchedKey> more) {
        Lease held = Objects.requireNonNull(lease);
        // The link may be left with another user or database, so this exchange alone decides how it is released.
        lease = null;
        boolean switches = more.stream().anyMatch(key -> key.isOutside(held.session()));
        if (switches) {
            held.suspend();
        }
        held.writeNow(WatchedKey.watchCommands(more, held.session()), replies -> {
            Reply error = Reply.firstError(replies);
            if (error == null && state == State.REAL) {
                lease = held;
                held.resume();
                placed.accept(Resp.OK);
            } else {
                held.unwatchAndRelease(switches);
                failed(error == null ? Reply.LOST : error);
            }
        });
    }

    /** A failure that the client could not have seen directly only aborts its EXEC. */
    private void failed(Reply error) {
        spoil("WATCH failed");
        if (Redirect.is(error)) {
            router.requestRefresh();
        }
        placed.accept(error.isLost() || Redirect.is(error) ? Resp.OK : error.bytes());
    }

    @Override
    public void wanted() {
        if (!askedFor) {
            askedFor = true;
            holders.noteWanted();
            whenIdle(() -> becomeVirtual(this::abortIfSlow));
        }
    }

    /** Arms the keys while the real WATCH still guards them, and then asks it whether any changed before that. */
    private void becomeVirtual(Runnable otherwise) {
        if (lease == null) {
            return;
        }
        if (!virtual.mayArm(node())) {
            otherwise.run();
            return;
        }
        beginExchange();
        arm(keys, armed -> {
            Lease held = lease;
            if (held == null || !armed) {
                releaseMark();
                otherwise.run();
                endExchange();
                return;
            }
            lease = null;
            new LeasedLink(held).checkAndRelease(router.upstreams().ownCredentials(), unchanged -> {
                if (unchanged && state == State.REAL) {
                    moveTo(State.VIRTUAL, "its link was wanted");
                } else {
                    spoil("a key changed");
                }
                endExchange();
            });
        });
    }

    private void abortIfSlow() {
        long left = heldSinceNanos
                + patience.nanos
                + 3 * node().roundTripNanos()
                - client.loop().nanos();
        client.loop()
                .after(
                        left,
                        () -> whenIdle(() -> becomeVirtual(() -> {
                            if (lease != null) {
                                patience.ranOut();
                                virtual.expectRetry(keys);
                                spoil("it kept a link that others wanted");
                            }
                        })));
    }

    @Override
    public void lost() {
        if (state == State.REAL) {
            lease = null;
            spoil("its link was lost");
        }
    }

    /**
     * Gets ready for an EXEC in that session. The callback is given the lease if the watch is real, and must release it.
     * Otherwise the watch is virtual or dirty.
     */
    void commit(Session session, boolean writes, Consumer<@Nullable Lease> callback) {
        if (writes && node != null && node.areWritesPaused()) {
            // It will wait for the end of the pause, and others need the link meanwhile.
            whenIdle(() -> becomeVirtual(() -> {}));
        }
        whenIdle(() -> {
            Lease held = lease;
            if (held != null
                    && (held.session().protocol() != session.protocol()
                            || held.session().noTouch() != session.noTouch())) {
                becomeVirtual(() -> spoil("the protocol changed"));
                commit(session, writes, callback);
                return;
            }
            patience.aborts = state == State.DIRTY ? patience.aborts : 0;
            lease = null;
            callback.accept(held);
            holders.remove(this);
        });
    }

    private void spoil(String why) {
        moveTo(State.DIRTY, why);
        if (lease != null) {
            lease.unwatchAndRelease(false);
            lease = null;
        }
        releaseMark();
    }

    private void releaseMark() {
        if (mark != null) {
            virtual.release(mark);
            mark = null;
        }
    }

    /** Lets go of everything. A second call does nothing. */
    void end() {
        spoil("it is over");
        holders.watchedKeys.addAndGet(-keys.size());
        keys.clear();
        client.account().release(chargedBytes);
        chargedBytes = 0;
    }

    @Override
    public String toString() {
        return "a watch that is " + state + " (" + reason + ")";
    }
}
