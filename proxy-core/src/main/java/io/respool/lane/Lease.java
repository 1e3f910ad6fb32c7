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

    private static final byte[] UNWATCH = Resp.command("UNWATCH");

    /** Clears a WATCH for a user who may run either UNWATCH or a transaction. */
    private static final List<byte[]> CLEAR = List.of(Resp.command("MULTI"), Resp.command("EXEC"), UNWATCH);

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

    /** Whether it is to end, once the unsent calls have been written and its WATCH is known to be cleared. */
    private boolean releasing;

    private boolean clearing;

    /** Whether the link may be left with another user or database. */
    private boolean switched;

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
        if (state == State.HELD && !releasing) {
            unsent.add(call);
            connection.loop.counters.waiting += call.commands();
            advance();
        } else {
            connection.loop.atEndOfTurn(() -> call.refuse(GONE));
        }
    }

    /** Writes commands at once, ahead of any unsent calls. AUTHs may be among them. */
    public void writeNow(List<byte[]> commands, Consumer<List<Reply>> callback) {
        connection.loop.pacer.hurry();
        link.write(commands, callback);
        connection.flushSoon();
    }

    /** Clears the link's WATCH, which would abort another client's transaction, and ends the lease. */
    public void unwatchAndRelease(boolean maySwitch) {
        switched |= maySwitch;
        unwatch();
        release(maySwitch);
    }

    /** If the user may not clear it, the proxy's own tries, and at last the link is replaced. */
    private void unwatch() {
        clearing = switched || !lane.session.credentials().isUnrestricted();
        if (!clearing) {
            writeNow(List.of(UNWATCH), this::quitUnlessCleared);
            return;
        }
        writeNow(CLEAR, replies -> {
            if (link.isOpen() && !hasCleared(replies)) {
                exclusive = true;
                switched = true;
                writeNow(List.of(connection.endpoint.ownCredentials().auth()), auth -> {});
                writeNow(CLEAR, this::quitUnlessCleared);
            } else {
                quitUnlessCleared(replies);
            }
        });
    }

    private void quitUnlessCleared(List<Reply> replies) {
        if (!hasCleared(replies)) {
            link.quit("a WATCH could not be cleared");
        }
        clearing = false;
        advance();
    }

    /** Any EXEC behind an accepted MULTI ends the WATCH, even one that is refused. */
    private static boolean hasCleared(List<Reply> replies) {
        return !replies.get(0).isError() || !replies.get(replies.size() - 1).isError();
    }

    public Session session() {
        return lane.session;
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
    public void release(boolean maySwitch) {
        if (state != State.ENDED) {
            releasing = true;
            switched |= maySwitch;
            advance();
        }
    }

    boolean isExclusive() {
        return exclusive;
    }

    boolean hasHolder() {
        return holder != null;
    }

    /** Whether it is the short lease of a commit that is under way, which a pause of the proxy lets finish. */
    boolean isCommitting() {
        return holder == null && !interrupted;
    }

    /** Writes the calls that may go now, and drops those that may not go at all. */
    void advance() {
        for (Call call; (call = unsent.peek()) != null; ) {
            boolean waits = mustWait(call);
            if (!link.isOpen() || connection.isDeposed() || (!isCommitting() && connection.endpoint.isRetired())) {
                spoil(GONE);
            } else if (call.isUnwanted(waits && connection.isDelaying())) {
                spoil(Reply.WITHDRAWN);
            } else if (waits) {
                interrupted = true;
                return;
            } else {
                write(unsent.remove());
            }
        }
        if (releasing && !clearing && state != State.ENDED) {
            state = State.ENDED;
            connection.release(this, switched);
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
            unwatch();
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
            if (holder != null && !releasing) {
                news.accept(holder);
            }
        });
    }
}
