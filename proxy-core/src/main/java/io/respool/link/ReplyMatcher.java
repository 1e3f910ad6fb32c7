package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.respool.memory.Holding;
import io.respool.net.Loop;
import io.respool.resp.ProtocolException;
import io.respool.resp.Refusal;
import io.respool.resp.Reply;
import io.respool.resp.ReplyScanner;
import io.respool.resp.Resp;
import io.respool.resp.Window;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Hands the bytes that one link reads to the exchanges that wait for them, in order. Replies stream through as they
 * come. Pushes are held until whole, and the replies before a {@link Fence} pass through {@link FencedReplies}.
 */
final class ReplyMatcher {
    private static final String UNASKED = "a reply that no command asked for";

    /** Told of what belongs to no exchange. */
    interface Listener {
        /** Whether frames may come unasked. */
        boolean takesPushes();

        /** Whether a frame of that type may have come unasked. */
        default boolean mayBePush(byte type) {
            return type == '>';
        }

        /** Takes the beginning of a frame that could not be held. */
        default void skipped(byte[] head) {}

        /** Takes a frame that came unasked, or returns false if it answers a command after all. */
        boolean push(Reply frame);

        /**
         * A reply reads as a refusal.
         *
         * @param certain false if it may be a script's own invention
         */
        void refused(Refusal refusal, boolean certain);
    }

    private final Exchanges waiting = new Exchanges();
    private final Loop loop;
    private final Listener listener;
    private final boolean countsInFlight;
    private final Consumer<Call> sender;
    private ReplyScanner scanner = new ReplyScanner();

    /** The beginning of a frame that came unasked. */
    private @Nullable PartialPush partialPush;

    private @Nullable FencedReplies fenced;
    private long expected;
    private long answered;
    private long requestBytes;
    private long headBytes;
    private long largestReply;

    /** @param sender writes a call to the link, and has this matcher expect it */
    ReplyMatcher(Loop loop, Listener listener, boolean countsInFlight, Consumer<Call> sender) {
        this.loop = loop;
        this.listener = listener;
        this.countsInFlight = countsInFlight;
        this.sender = sender;
    }

    boolean isEmpty() {
        return waiting.isEmpty();
    }

    @Nullable
    Exchange head() {
        return waiting.peek();
    }

    boolean anyMatch(Predicate<Exchange> test) {
        return waiting.anyMatch(test);
    }

    /** How many exchanges there have been. */
    long expected() {
        return expected;
    }

    /** How many of them have been answered. */
    long answered() {
        return answered;
    }

    /** The size of the requests in flight. */
    long requestBytes() {
        return requestBytes;
    }

    /** The most bytes of reply per command that a client's exchange has had since the last call. */
    long takeLargestReply() {
        long largest = largestReply;
        largestReply = 0;
        return largest;
    }

    void expect(Exchange exchange, @Nullable Destination node) {
        sent(exchange, node);
        countInFlight(exchange.load());
        waiting.add(exchange);
    }

    /** Takes them all, and returns how many commands Redis gets. */
    int expect(Exchanges batch, @Nullable Destination node) {
        int commands = 0;
        for (Exchange exchange = batch.peek(); exchange != null; exchange = exchange.next) {
            sent(exchange, node);
            commands += exchange.commands;
        }
        countInFlight(batch.load());
        batch.moveTo(waiting);
        return commands;
    }

    private void sent(Exchange exchange, @Nullable Destination node) {
        exchange.sent(node, loop.now());
        expected++;
        requestBytes += exchange.requestBytes;
    }

    /**
     * Borrows the buffer.
     *
     * @throws ProtocolException if replies can no longer be matched to commands
     */
    void read(ByteBuf in) {
        assert loop.isCurrent();
        Window window = loop.replyWindow;
        window.clear();
        for (int at = in.readerIndex(); at < in.writerIndex(); ) {
            Exchange head = waiting.peek();
            if (head != null && fenced != null && fenced.isProbing()) {
                fenced.add(in, at, in.writerIndex());
                resumeIfFound(fenced);
                return;
            }
            if (head == null
                    || partialPush != null
                    || (!scanner.insideFrame() && listener.takesPushes() && listener.mayBePush(in.getByte(at)))) {
                at = readUnasked(in, at, window);
            } else if (head.fence == null) {
                int from = at;
                at = scan(head, in, at, window, 0);
                head.deliver(in, from, at - from);
                if (head.repliesOwed == 0) {
                    endHead(true);
                }
            } else {
                at = readFenced(head, head.fence, in, at, window);
            }
        }
    }

    /** Scans the head's replies until it is owed only so many, or one where a push could come between them. */
    private int scan(Exchange head, ByteBuf in, int from, Window window, int leave) {
        int at = from;
        do {
            int start = at;
            at = scanner.next(in, at, window);
            if (at == ReplyScanner.INCOMPLETE) {
                at = in.writerIndex();
                break;
            }
            if (scanner.frameType() == '-' || scanner.frameType() == '>') {
                notice(head, in, start, at);
            }
        } while (--head.repliesOwed > leave && at < in.writerIndex() && !listener.takesPushes());
        headBytes += at - from;
        return at;
    }

    private void notice(Exchange head, ByteBuf in, int start, int end) {
        if (scanner.frameType() == '>') {
            throw new ProtocolException("a push on a data connection");
        }
        int index = head.commands - head.repliesOwed + (head.fence == null ? 0 : 1);
        if (index < head.commands) {
            head.noteError(index);
        }
        Refusal refusal = Refusal.of(in.toString(start + 1, Math.min(end - start - 1, 16), Resp.BYTES));
        if (refusal != null && in.getByte(start) == '-') {
            listener.refused(refusal, head.fence == null);
        }
    }

    private int readUnasked(ByteBuf in, int from, Window window) {
        if (!listener.takesPushes() && partialPush == null && in.getByte(from) != '-') {
            throw new ProtocolException(UNASKED);
        }
        int after = scanner.next(in, from, window);
        if (after == ReplyScanner.INCOMPLETE) {
            partialPush = partialPush == null ? new PartialPush(listener, new Holding(loop.subledger)) : partialPush;
            partialPush.add(in, from, in.writerIndex());
            return in.writerIndex();
        }
        PartialPush begun = partialPush;
        partialPush = null;
        byte[] frame = begun == null ? ByteBufUtil.getBytes(in, from, after - from) : begun.finish(in, from, after);
        if (frame == null) {
            return after;
        }
        Reply reply = Reply.of(frame);
        if (reply.isError()) {
            // A server that is full says so at once, which can be before the greeting is even sent.
            throw new ProtocolException(reply.text());
        }
        if (!listener.push(reply)) {
            // It acknowledges a command, as the push for a SUBSCRIBE does.
            Exchange head = waiting.peek();
            if (head == null) {
                throw new ProtocolException(UNASKED);
            }
            head.deliver(Unpooled.wrappedBuffer(frame), 0, frame.length);
            if (--head.repliesOwed == 0) {
                endHead(true);
            }
        }
        return after;
    }

    private int readFenced(Exchange head, Fence fence, ByteBuf in, int from, Window window) {
        int repliesEnd = -1;
        int after = from;
        try {
            if (head.repliesOwed > 1) {
                after = scan(head, in, from, window, 1);
                repliesEnd = head.repliesOwed == 1 ? after : -1;
            }
            boolean pushNext = after > from && after < in.writerIndex() && in.getByte(after) == '>';
            if (head.repliesOwed == 1 && after < in.writerIndex() && !(pushNext && listener.takesPushes())) {
                after = scan(head, in, after, window, 0);
            }
        } catch (ProtocolException e) {
            return loseFraming(holding(head, fence), head, in, from);
        }
        if (fenced == null && head.repliesOwed == 0 && repliesEnd >= 0 && fence.isReply(in, repliesEnd, after)) {
            head.deliver(in, from, repliesEnd - from);
            endHead(true);
            return after;
        }
        FencedReplies held = holding(head, fence);
        if (repliesEnd >= 0) {
            held.markRepliesEnd(repliesEnd - from);
        }
        held.add(in, from, after);
        if (head.repliesOwed > 0 && !held.hasPassedFence()) {
            return after;
        }
        if (head.repliesOwed == 0 && held.endsWithFence()) {
            finish(held).release();
            return after;
        }
        return loseFraming(held, head, in, after);
    }

    private FencedReplies holding(Exchange head, Fence fence) {
        if (fenced == null) {
            fenced = new FencedReplies(head, fence);
        }
        return fenced;
    }

    /** Either a reply was split, or Redis refused the fence. A second fence that cannot be refused will tell which. */
    private int loseFraming(FencedReplies held, Exchange head, ByteBuf in, int from) {
        held.add(in, from, in.writerIndex());
        if (!resumeIfFound(held)) {
            int framesBehind = 0;
            for (Exchange exchange = head.next; exchange != null; exchange = exchange.next) {
                framesBehind += exchange.commands + (exchange.fence != null || exchange instanceof AuthCall ? 1 : 0);
            }
            sender.accept(Call.ignoring(held.startProbe(framesBehind)));
        }
        return in.writerIndex();
    }

    /** Looks for the fence if the head has stopped midway, as it does when a forged length swallows what follows. */
    void checkStalledFence() {
        if (fenced != null) {
            resumeIfFound(fenced);
        }
    }

    /** If it is known where the head's replies end, gives it those and reads on after its fence. */
    private boolean resumeIfFound(FencedReplies held) {
        if (!held.findFence()) {
            return false;
        }
        ByteBuf rest = finish(held);
        try {
            read(rest);
        } finally {
            rest.release();
        }
        return true;
    }

    /** Ends the head, and returns what followed its fence. */
    private ByteBuf finish(FencedReplies held) {
        fenced = null;
        scanner = new ReplyScanner();
        ByteBuf rest = held.finish();
        endHead(!held.isSkipping());
        return rest;
    }

    private void endHead(boolean whole) {
        Exchange head = waiting.peek();
        if (head != null && head.expectsAnotherReply()) {
            head.repliesOwed = 1;
        } else if (head != null) {
            int load = waiting.load();
            waiting.poll();
            answered++;
            requestBytes -= head.requestBytes;
            if (headBytes > largestReply * head.commands && head.has(Traits.FOR_CLIENT)) {
                largestReply = headBytes / head.commands;
            }
            headBytes = 0;
            countInFlight(waiting.load() - load);
            head.end(whole);
        }
    }

    /** Ends as lost the exchanges that pass the test, and skips their replies when they come. */
    void giveUp(Predicate<Exchange> test) {
        Exchanges all = new Exchanges();
        countInFlight(-waiting.load());
        waiting.moveTo(all);
        List<Exchange> lost = new ArrayList<>();
        for (Exchange exchange; (exchange = all.poll()) != null; ) {
            Exchange kept = exchange;
            if (test.test(exchange)) {
                lost.add(exchange);
                kept = new Skip(exchange);
                if (fenced != null && waiting.isEmpty()) {
                    fenced.handTo(kept);
                }
            }
            waiting.add(kept);
        }
        countInFlight(waiting.load());
        lost.forEach(exchange -> exchange.end(false));
    }

    /** Ends every exchange that still waits. */
    void abandon() {
        if (partialPush != null) {
            partialPush.discard();
            partialPush = null;
        }
        if (fenced != null) {
            fenced.discard();
            fenced = null;
        }
        countInFlight(-waiting.load());
        for (Exchange exchange; (exchange = waiting.poll()) != null; ) {
            exchange.end(false);
        }
    }

    private void countInFlight(int commands) {
        loop.counters.inFlight += countsInFlight ? commands : 0;
    }
}
