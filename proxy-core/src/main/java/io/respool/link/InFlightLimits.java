package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.respool.command.Capabilities;
import io.respool.command.Capabilities.Limit;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.LongStream;

/**
 * What may be in flight on one of a node's links. Redis's limits on a connection apply to the sum of the clients that
 * share it, and passing one would close them all. Thread-safe.
 */
public final class InFlightLimits {
    static final int ALL = Integer.MAX_VALUE;

    /** Most replies may be of any size, so each is taken to be at least this large. */
    private static final long ASSUMED_REPLY_BYTES = 1280 * 1024;

    /** More than a number, a status or an error takes. */
    private static final long SMALL_REPLY_BYTES = 256;

    private static final long MEMORY_NANOS = TimeUnit.MINUTES.toNanos(1);
    private static final long NONE = Long.MAX_VALUE;

    /**
     * What those capabilities allow one link.
     *
     * @param input the requests that may pile up in Redis's query buffer while it is busy or has paused the link
     * @param output the replies that may wait in Redis
     * @param safeRequest a larger request may pass a limit that the server does not tell, so it travels alone
     */
    private record Bytes(Capabilities server, long input, long output, long safeRequest) {
        static Bytes of(Capabilities server) {
            // All clients share maxmemory-clients, so one link keeps to a part of it.
            long shared = server.limit(Limit.CLIENTS_MEMORY_BYTES).orElse(0);
            long query = server.limit(Limit.QUERY_BUFFER_BYTES).orElse(0);
            return new Bytes(
                    server,
                    lowest(shared / 4),
                    lowest(
                            server.limit(Limit.NORMAL_OUTPUT_HARD_BYTES).orElse(0),
                            server.limit(Limit.NORMAL_OUTPUT_SOFT_BYTES).orElse(0),
                            shared / 2),
                    query > 0 ? NONE : LEAST_BYTES);
        }

        private static long lowest(long... limits) {
            return LongStream.of(limits).filter(bytes -> bytes > 0).min().orElse(NONE);
        }
    }

    /** Redis allows no lower limit on an argument or a request. */
    public static final long LEAST_BYTES = 1 << 20;

    private final Supplier<Capabilities> capabilities;
    private final LongSupplier queryBufferBytes;
    private volatile long replyBytes = ASSUMED_REPLY_BYTES;
    private volatile long sawNanos;
    private volatile Bytes known = Bytes.of(Capabilities.UNKNOWN);

    public InFlightLimits(Supplier<Capabilities> capabilities, LongSupplier queryBufferBytes) {
        this.capabilities = capabilities;
        this.queryBufferBytes = queryBufferBytes;
    }

    private Bytes allowed() {
        Capabilities server = capabilities.get();
        Bytes allowed = known;
        if (allowed.server() != server) {
            allowed = Bytes.of(server);
            known = allowed;
        }
        return allowed;
    }

    /** Notes whether the replies to those bytes, which are the exchange's commands, are small, if that matters. */
    public void weigh(Exchange exchange, ByteBuf in, int index, int length) {
        exchange.smallReplies = allowed().output() != NONE && exchange.hasSmallReplies(in, index, length);
    }

    /** How many exchanges from the front of the batch may follow those in flight, or {@link #ALL}. An idle link takes any one. */
    int fitting(Unsent batch, ReplyMatcher inFlight) {
        Bytes allowed = allowed();
        long input = Math.min(allowed.input(), queryBufferBytes.getAsLong() / 2);
        long requests = inFlight.requestBytes();
        if (allowed.output() == NONE && requests + batch.bytes.size() <= Math.min(input, allowed.safeRequest())) {
            return ALL;
        }
        Exchange head = inFlight.head();
        long replies = 0;
        for (Exchange sent = head; sent != null && allowed.output() != NONE; sent = sent.next) {
            replies += expectedBytes(sent, allowed.output());
        }
        boolean alone = head != null && head.requestBytes > allowed.safeRequest();
        int count = 0;
        for (Exchange next = batch.exchanges.peek(); next != null; next = next.next, count++) {
            requests += next.requestBytes;
            replies += allowed.output() == NONE ? 0 : expectedBytes(next, allowed.output());
            alone |= next.requestBytes > allowed.safeRequest();
            if ((alone || requests > input || replies > allowed.output()) && (head != null || count > 0)) {
                return count;
            }
        }
        return ALL;
    }

    /** A reply of unknown size gets an even part of the limit. Where only one fits it travels alone, and can close nobody else. */
    private long expectedBytes(Exchange exchange, long limit) {
        return exchange.smallReplies
                ? exchange.commands * SMALL_REPLY_BYTES + exchange.requestBytes
                : exchange.commands * (limit / Math.max(1, limit / replyBytes));
    }

    /** Takes the size of the largest recent reply. */
    void update(long largestReply, long now) {
        if (2 * largestReply >= replyBytes || now - sawNanos > MEMORY_NANOS) {
            replyBytes = Math.max(Math.max(2 * largestReply, replyBytes / 2), ASSUMED_REPLY_BYTES);
            sawNanos = now;
        }
    }
}
