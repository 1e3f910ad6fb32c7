package io.respool.upstream;

import io.respool.command.Command;
import io.respool.resp.Resp;

/**
 * The sole right to WATCH and MULTI on one link, held for the round trips of one commit. Other clients' plain commands
 * go on flowing. Confined to the link's loop.
 */
public final class Lease {
    /** The error for what is sent on a lease whose link has gone. */
    public static final String NOT_SENT = Resp.OWN_ERROR + "the leased connection was lost; command not sent";

    final Session session;
    private final DataConnection connection;
    private final Link link;
    private boolean exclusive;

    Lease(DataConnection connection, Link link, Session session) {
        this.connection = connection;
        this.link = link;
        this.session = session;
    }

    /** Sends on the leased link or not at all, since no other link has its WATCH. */
    public void send(Call call, int traits) {
        if (!link.isOpen() || connection.isRetiredAbruptly()) {
            connection.loop.atEndOfTurn(() -> call.refuse(Resp.error(NOT_SENT)));
            return;
        }
        if ((traits & Command.FENCED) != 0) {
            Lane.fence(call, session);
        }
        connection.useProtocol(link, session.protocol());
        link.write(call);
        connection.flushSoon();
    }

    /** Keeps other clients' commands off the link, while it may be in another database. */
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

    /** Ends the lease. If what was sent holds a SELECT, the connection no longer trusts its database. */
    public void release(boolean selected) {
        connection.release(this, selected);
    }
}
