package io.respool.upstream;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.respool.command.Command;
import io.respool.config.Settings;
import io.respool.net.ByteQueue;
import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import java.util.ArrayDeque;
import java.util.function.Consumer;

/**
 * The unsent batch of the clients that share one session and one data connection. What is added to a lane runs in that
 * order. A client may change lanes only while it has nothing in flight. Confined to its loop.
 */
public final class Lane {
    /** A trait of exchanges, beside those of {@link Command}: it holds a MULTI, which would end another's WATCH. */
    public static final int TRANSACTION = 1 << 30;

    /** A trait of exchanges: it turns tracking on for its link, redirected to the control connection. */
    public static final int TRACKS = 1 << 29;

    private static final int CHUNK_BYTES = 16 * 1024;
    private static final Reply FULL =
            Reply.notSent(NotSent.NO_ROOM, "too many bytes are waiting for Redis (see buffer-limit)");

    private record Claim(long arrivalNanos, Consumer<Lease> granted, Consumer<Reply> refused) {}

    final Session session;
    DataConnection connection;
    boolean queued;
    boolean used = true;

    private final Exchanges exchanges = new Exchanges();
    private final ByteQueue bytes = new ByteQueue(CHUNK_BYTES);
    private final ArrayDeque<Claim> claims = new ArrayDeque<>();
    private final Coalescer coalescer = new Coalescer();
    private int batchTraits;
    private boolean purgeScheduled;
    private boolean retired;

    Lane(Session session, DataConnection connection) {
        this.session = session;
        this.connection = connection;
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

    public Node node() {
        return connection.node;
    }

    public long waitingBytes() {
        return bytes.size();
    }

    /**
     * Adds an exchange, borrowing its bytes from the buffer.
     *
     * @param traits those of its commands together. {@link Command#COALESCES} is a promise that it is one read from a
     *     client with nothing else in flight
     */
    public void add(Exchange exchange, ByteBuf in, int index, int length, int traits) {
        Upstreams upstreams = connection.upstreams;
        if ((traits & Command.COALESCES) != 0
                && upstreams.coalescesReads()
                && coalescer.join(exchange, in, index, length)) {
            connection.loop.counters.coalesced++;
            return;
        }
        if (bytes.size() > CHUNK_BYTES && bytes.size() > upstreams.settings().get(Settings.BUFFER_LIMIT)) {
            coalescer.clear();
            connection.loop.atEndOfTurn(() -> exchange.refuse(FULL));
            return;
        }
        long before = bytes.size();
        bytes.add(in, index, length);
        if ((traits & Command.FENCED) != 0) {
            bytes.add(fence(exchange, session).command());
        }
        exchange.requestBytes = (int) (bytes.size() - before);
        batchTraits |= traits;
        exchanges.add(exchange);
        connection.loop.counters.waiting += exchange.commands;
        connection.enqueue(this);
    }

    public void add(Call call, int traits) {
        add(call, Unpooled.wrappedBuffer(call.request), 0, call.request.length, traits);
    }

    /** Asks for the connection's lease, after what the lane holds now. */
    public void lease(Consumer<Lease> granted, Consumer<Reply> refused) {
        claims.add(new Claim(System.nanoTime(), granted, refused));
        connection.enqueue(this);
    }

    static Fence fence(Exchange exchange, Session session) {
        Fence fence = new Fence(session.credentials(), !session.credentials().isEchoRefused());
        exchange.fence = fence;
        exchange.repliesOwed++;
        return fence;
    }

    boolean isEmpty() {
        return exchanges.isEmpty() && claims.isEmpty();
    }

    /** Whether its batch may be written while another client holds the lease. */
    boolean passesLease() {
        return (batchTraits & TRANSACTION) == 0 && !exchanges.isEmpty();
    }

    void writeTo(Link link) {
        if (!exchanges.isEmpty()) {
            connection.loop.counters.waiting -= exchanges.commands();
            coalescer.clear();
            connection.tracks |= (batchTraits & TRACKS) != 0;
            batchTraits = 0;
            link.write(exchanges, bytes);
        }
    }

    void grantLease(Link link) {
        Claim claim = claims.poll();
        if (claim != null) {
            claim.granted().accept(connection.newLease(link, this));
        }
    }

    /** Answers with that error all that arrived before that time. */
    void refuse(long arrivedBeforeNanos, Reply error) {
        coalescer.clear();
        Exchanges refused = new Exchanges();
        for (Exchange first; (first = exchanges.peek()) != null && first.arrivalNanos - arrivedBeforeNanos < 0; ) {
            exchanges.poll();
            bytes.take(first.requestBytes, null);
            connection.loop.counters.waiting -= first.commands;
            refused.add(first);
        }
        for (Exchange exchange; (exchange = refused.poll()) != null; ) {
            exchange.refuse(error);
        }
        for (Claim first; (first = claims.peek()) != null && first.arrivalNanos() - arrivedBeforeNanos < 0; ) {
            claims.poll();
            first.refused().accept(error);
        }
    }

    /** Takes a call back if it is still unsent, answering it with an error that says so. */
    public void withdraw(Call call) {
        call.withdrawn = true;
        if (!purgeScheduled) {
            purgeScheduled = true;
            connection.loop.atEndOfTurn(this::purge);
        }
    }

    /** Drops what was withdrawn, and the exchanges of clients that have just lost an earlier one. */
    void purge() {
        purgeScheduled = false;
        Exchanges dropping = new Exchanges();
        Exchanges before = new Exchanges();
        ByteQueue bytesBefore = new ByteQueue(CHUNK_BYTES);
        exchanges.moveTo(before);
        bytes.moveTo(bytesBefore);
        coalescer.clear();
        for (Exchange exchange; (exchange = before.poll()) != null; ) {
            boolean dropped = (exchange.withdrawn || exchange.isCutOff()) && exchange.follower == null;
            bytesBefore.take(exchange.requestBytes, dropped ? null : bytes);
            if (dropped) {
                connection.loop.counters.waiting -= exchange.commands;
                dropping.add(exchange);
            } else {
                exchanges.add(exchange);
            }
        }
        for (Exchange exchange; (exchange = dropping.poll()) != null; ) {
            if (exchange.withdrawn) {
                exchange.refuse(Reply.notSent(NotSent.WITHDRAWN, "withdrawn"));
            } else {
                exchange.end(false);
            }
        }
    }

    void refuseAll(Reply error) {
        refuse(System.nanoTime() + 1, error);
    }
}
