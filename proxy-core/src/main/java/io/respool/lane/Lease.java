package io.respool.lane;

import io.respool.link.Call;
import io.respool.link.Link;
import io.respool.link.Session;
import io.respool.link.Traits;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The sole right to WATCH and MULTI on one link: for the round trips of one commit or, with a {@link Holder}, until
 * others need the link. Plain commands of the same session go on flowing. Confined to the link's loop.
 */
public final class Lease {
    private static final Reply GONE = Reply.notSent(NotSent.LEASE_LOST, "the leased connection was lost");

    /** Keeps a lease while its client thinks. */
    public interface Holder {
        void granted(Lease lease);

        /** Comes instead of {@link #granted}. */
        void refused(Reply why);

        /** Others wait for the link, or it has to close: the lease should be released soon. Comes at most once. */
        void wanted();

        /** The link has gone, and its WATCH with it. */
        void lost();
    }

    private enum State {
        HELD,
        /** A call was dropped unsent, so the WATCH has been cleared and nothing more is written. */
        SPOILED,
        ENDED
    }

    final Lane lane;
    private final DataConnection connection;
    private final Link link;
    private final @Nullable Holder holder;
    private final ArrayDeque<Call> unsent = new ArrayDeque<>();
    private State state = State.HELD;

    /** The release that waits for the unsent calls. */
    private @Nullable Runnable releasing;

    private boolean exclusive;
    private boolean askedFor;

    /** Whether a call has had to wait. The commit then no longer counts as under way for a pause or a move. */
    private boolean interrupted;

    Lease(DataConnection connection, Link link, Lane lane, @Nullable Holder holder) {
        this.connection = connection;
        this.link = link;
        this.lane = lane;
        this.holder = holder;
    }

    /** Sends on the leased link or not at all, since no other link has its WATCH. */
    public void send(Call call, int traits) {
        assert connection.loop.isCurrent();
        call.forClient(traits, lane.session.credentials());
        call.arrived(connection.loop.now());
        if (state == State.HELD && releasing == null) {
            unsent.add(call);
            connection.loop.counters.waiting += call.commands();
            advance();
        } else {
            connection.loop.atEndOfTurn(() -> call.refuse(GONE));
        }
    }

    /** Sends the commands that come before the transaction, among which may be AUTHs. Call it as the lease is granted. */
    public void prepare(List<byte[]> commands, Consumer<List<Reply>> callback) {
        connection.loop.pacer.hurry();
        link.write(commands, callback);
        connection.flushSoon();
    }

    public Session session() {
        return lane.session;
    }

    /** As {@link Lane#isHeld}. */
    public boolean isHeld() {
        return connection.isInterrupted() || connection.endpoint.areWritesPaused();
    }

    /** Keeps other clients' commands off the link, while it may have another user or database. */
    public void suspend() {
        exclusive = true;
    }

    public void resume() {
        exclusive = false;
        connection.flushSoon();
    }

    /**
     * Ends the lease, once what was sent has been written. If that may have left another user or database, the
     * connection sets both anew.
     */
    public void release(boolean switched) {
        if (state != State.ENDED) {
            releasing = () -> connection.release(this, switched);
            advance();
        }
    }

    boolean isExclusive() {
        return exclusive;
    }

    boolean hasHolder() {
        return holder != null;
    }

    /** Whether it is in the middle of a commit, which a pause of the proxy lets finish. */
    boolean isCommitting() {
        return holder == null && !interrupted;
    }

    /** Writes the calls that may go now, and drops those that may not go at all. */
    void advance() {
        for (Call call; (call = unsent.peek()) != null; ) {
            boolean waits = mustWait(call);
            if (!link.isOpen() || connection.isDeposed() || (!isCommitting() && connection.endpoint.isRetired())) {
                spoil(GONE);
            } else if (call.isUnwanted(waits && isHeld())) {
                spoil(Reply.WITHDRAWN);
            } else if (waits) {
                interrupted = true;
                return;
            } else {
                write(unsent.remove());
            }
        }
        if (releasing != null && state != State.ENDED) {
            state = State.ENDED;
            releasing.run();
        }
    }

    private boolean mustWait(Call call) {
        return link.isStalled()
                || (!isCommitting() && connection.upstreams.isPaused())
                || (call.has(Traits.PAUSABLE) && connection.endpoint.areWritesPaused());
    }

    private void write(Call call) {
        connection.loop.counters.waiting -= call.commands();

        if (call.has(Traits.TRACKS)) {
            connection.track(link);
        }
        connection.useProtocol(link, lane.session.protocol());
        link.write(call);
        connection.flushSoon();
    }

    /** Refuses what has waited since before that time. */
    void expire(long arrivedBeforeNanos, Reply why) {
        Call first = unsent.peek();
        if (first != null && first.arrivedBefore(arrivedBeforeNanos)) {
            spoil(why);
            advance();
        }
    }

    private void spoil(Reply why) {
        state = State.SPOILED;
        if (link.isOpen()) {
            // An empty transaction clears the WATCH even for a user who may not run UNWATCH.
            link.write(Call.ignoring(Resp.command("MULTI"), Resp.command("EXEC")));
            connection.flushSoon();
        }
        refuseUnsent(why);
    }

    private void refuseUnsent(Reply why) {
        while (!unsent.isEmpty()) {
            Call call = unsent.remove();
            connection.loop.counters.waiting -= call.commands();
            connection.loop.atEndOfTurn(() -> call.refuse(why));
        }
    }

    /** Refuses a commit that would keep the link from others until a write pause ends. */
    void giveWayIfPaused() {
        Call first = unsent.peek();
        if (first != null && first.has(Traits.PAUSABLE) && connection.endpoint.areWritesPaused()) {
            spoil(GONE);
            advance();
        }
    }

    /** Tells the holder, once, that the link is needed. */
    void askFor() {
        if (!askedFor) {
            askedFor = true;
            tellHolder(Holder::wanted);
        }
    }

    void linkLost() {
        refuseUnsent(GONE);
        state = State.SPOILED;
        tellHolder(Holder::lost);
    }

    private void tellHolder(Consumer<Holder> news) {
        connection.loop.atEndOfTurn(() -> {
            if (holder != null && releasing == null) {
                news.accept(holder);
            }
        });
    }
}
