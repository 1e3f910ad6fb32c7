package io.respool.upstream;

import io.respool.command.Command;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import java.util.List;
import java.util.function.Consumer;

/**
 * The sole right to WATCH and MULTI on one link, held for the round trips of one commit. Other clients' plain commands
 * go on flowing. Confined to the link's loop.
 */
public final class Lease {
    private static final Reply LINK_GONE = Reply.notSent(NotSent.LEASE_LOST, "the leased connection was lost");

    final Lane lane;
    private final Session session;
    private final DataConnection connection;
    private final Link link;
    private boolean exclusive;

    Lease(DataConnection connection, Link link, Lane lane) {
        this.connection = connection;
        this.link = link;
        this.lane = lane;
        session = lane.session;
    }

    /** Sends on the leased link or not at all, since no other link has its WATCH. */
    public void send(Call call, int traits) {
        if (!link.isOpen() || connection.isRetiredAbruptly()) {
            connection.loop.atEndOfTurn(() -> call.refuse(LINK_GONE));
            return;
        }
        if ((traits & Command.FENCED) != 0) {
            Lane.fence(call, session);
        }
        connection.tracks |= (traits & Lane.TRACKS) != 0;
        connection.useProtocol(link, session.protocol());
        link.write(call);
        connection.flushSoon();
    }

    /** Sends the commands that come before the transaction, among which may be AUTHs. Call it as the lease is granted. */
    public void prepare(List<byte[]> commands, Consumer<List<Reply>> callback) {
        connection.loop.pacer.hurry();
        link.write(commands, callback);
    }

    public Session session() {
        return session;
    }

    /** Keeps other clients' commands off the link, while it may have another user or database. */
    public void suspend() {
        exclusive = true;
    }

    public void resume() {
        exclusive = false;
        connection.flushSoon();
    }

    boolean isExclusive() {
        return exclusive;
    }

    /** Ends the lease. If what was sent may have left another user or database, the connection sets both anew. */
    public void release(boolean switched) {
        connection.release(this, switched);
    }
}
