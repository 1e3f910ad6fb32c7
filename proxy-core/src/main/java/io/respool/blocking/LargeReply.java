package io.respool.blocking;

import io.respool.link.Relay;
import io.respool.net.HandOff;
import java.util.Arrays;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Streams the reply to one command of a waiter's, if it turns out large. A small one is held whole instead, so that it can
 * be put back should the client leave. Called on the loop that reads the reply, which need not be the waiter's.
 */
final class LargeReply implements Relay {
    private static final long LARGE_BYTES = 1 << 20;

    /** More than the header lines that can come before a reply's first element. */
    private static final int HEADER_BYTES = 128;

    private final Waiter waiter;
    private final UnaryOperator<byte[]> shape;

    /** The bytes on their way to the waiter's loop. */
    private final HandOff posted;

    private byte @Nullable [] head;

    /** @param shape makes the start of the client's reply from the start of Redis's */
    LargeReply(Waiter waiter, UnaryOperator<byte[]> shape) {
        this.waiter = waiter;
        this.shape = shape;
        posted = new HandOff(waiter.loop);
    }

    /** The start of what the client has been given, as far as the name of its key; null if nothing has streamed. */
    byte @Nullable [] head() {
        return head;
    }

    @Override
    public boolean begin(byte[] bytes, int from, int to) {
        int pastKey = waiter.command.requestBytes() + HEADER_BYTES;
        if (to - from < pastKey + Math.min(LARGE_BYTES, waiter.loop.subledger.limit() / 16)
                || !waiter.beginStreaming()) {
            return false;
        }
        byte[] start = shape.apply(Arrays.copyOfRange(bytes, from, to));
        head = Arrays.copyOf(start, pastKey);
        add(start);
        return true;
    }

    @Override
    public boolean add(byte[] part) {
        return posted.offer(() -> waiter.owner.stream(part), part.length, waiter.loop.subledger.limit() / 2);
    }

    @Override
    public long backlog() {
        return head == null ? 0 : posted.waitingBytes() + waiter.owner.unread();
    }
}
