package io.respool.upstream;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.respool.net.Loop;
import io.respool.resp.ProtocolException;
import io.respool.resp.Reply;
import io.respool.resp.ReplyScanner;
import io.respool.resp.Resp;
import io.respool.resp.Window;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Hands the bytes that one link reads to the exchanges that wait for them, in order. Replies stream through as they
 * come, except that pushes and fenced replies are held until whole.
 */
final class ReplyMatcher {
    /** The errors that come from the server's state rather than from the command. */
    private static final Set<String> STATES =
            Set.of("OOM", "BUSY", "READONLY", "MISCONF", "NOREPLICAS", "LOADING", "MASTERDOWN");

    private static final String UNASKED = "a reply that no command asked for";

    private final Exchanges waiting = new Exchanges();
    private final Loop loop;
    private final Connection owner;
    private final Consumer<Call> sender;
    private ReplyScanner scanner = new ReplyScanner();
    private @Nullable ByteBuf held;
    private boolean unasked;

    /** While set, the head's fence was not where it belonged, and all input is held until this second fence shows why. */
    private @Nullable Fence probe;

    private long framesBeforeProbe;
    private long ended;

    ReplyMatcher(Loop loop, Connection owner, Consumer<Call> sender) {
        this.loop = loop;
        this.owner = owner;
        this.sender = sender;
    }

    boolean isEmpty() {
        return waiting.isEmpty();
    }

    /** How many exchanges have been answered. */
    long answered() {
        return ended;
    }

    void expect(Exchange exchange) {
        countInFlight(exchange.commands);
        waiting.add(exchange);
    }

    void expect(Exchanges batch) {
        countInFlight(batch.commands());
        batch.moveTo(waiting);
    }

    /**
     * Borrows the buffer.
     *
     * @throws ProtocolException if replies can no longer be matched to commands
     */
    void read(ByteBuf in) {
        Window window = loop.replyWindow;
        window.clear();
        for (int at = in.readerIndex(); at < in.writerIndex(); ) {
            Exchange head = waiting.peek();
            if (probe != null && head != null) {
                hold(in, at, in.writerIndex());
                settle(head, probe);
                return;
            }
            if (!scanner.insideFrame()) {
                unasked = head == null || (owner.takesPushes() && in.getByte(at) == '>');
            }
            if (unasked || head == null) {
                at = readUnasked(in, at, window);
            } else if (head.fence == null) {
                int from = at;
                at = scan(head, in, at, window);
                head.deliver(in, from, at - from);
                if (head.repliesOwed == 0) {
                    endHead();
                }
            } else {
                at = readFenced(head, head.fence, in, at, window);
            }
        }
    }

    /** Scans as many of the head's replies as there are, or one where a push could come between them. */
    private int scan(Exchange head, ByteBuf in, int from, Window window) {
        int at = from;
        do {
            int start = at;
            at = scanner.next(in, at, window);
            if (at == ReplyScanner.INCOMPLETE) {
                return in.writerIndex();
            }
            if (scanner.frameType() == '-' || scanner.frameType() == '>') {
                notice(head, in, start, at);
            }
        } while (--head.repliesOwed > 0 && at < in.writerIndex() && !owner.takesPushes());
        return at;
    }

    private void notice(Exchange head, ByteBuf in, int start, int end) {
        if (scanner.frameType() == '>') {
            throw new ProtocolException("a push on a data connection");
        }
        int index = head.commands - head.repliesOwed + (head.fence == null ? 0 : 1);
        if (index < head.commands) {
            head.failed(index);
        }
        int space = in.indexOf(start, Math.min(end, start + 16), (byte) ' ');
        String code = space <= start ? "" : in.toString(start + 1, space - start - 1, Resp.BYTES);
        if (STATES.contains(code)) {
            owner.upstreams.expectRefusals();
        }
        if (code.equals("READONLY")) {
            owner.node.suspect();
        }
    }

    private int readUnasked(ByteBuf in, int from, Window window) {
        if (!owner.takesPushes() && !scanner.insideFrame() && in.getByte(from) != '-') {
            throw new ProtocolException(UNASKED);
        }
        int after = scanner.next(in, from, window);
        if (after == ReplyScanner.INCOMPLETE) {
            hold(in, from, in.writerIndex());
            return in.writerIndex();
        }
        byte[] frame;
        if (held == null) {
            frame = ByteBufUtil.getBytes(in, from, after - from);
        } else {
            frame = ByteBufUtil.getBytes(hold(in, from, after));
            releaseHeld();
        }
        Reply reply = Reply.of(frame);
        if (reply.isError()) {
            // A server that is full says so at once, which can be before the greeting is even sent.
            throw new ProtocolException(reply.text());
        }
        if (!owner.push(reply)) {
            // It acknowledges a command, as the push for a SUBSCRIBE does.
            Exchange head = waiting.peek();
            if (head == null) {
                throw new ProtocolException(UNASKED);
            }
            head.deliver(Unpooled.wrappedBuffer(frame), 0, frame.length);
            if (--head.repliesOwed == 0) {
                endHead();
            }
        }
        return after;
    }

    private int readFenced(Exchange head, Fence fence, ByteBuf in, int from, Window window) {
        int after;
        try {
            after = scan(head, in, from, window);
        } catch (ProtocolException e) {
            hold(in, from, in.writerIndex());
            probeFence(head, fence);
            return in.writerIndex();
        }
        if (head.repliesOwed > 0) {
            hold(in, from, after);
            return after;
        }
        ByteBuf all = held == null ? in : hold(in, from, after);
        int start = all == in ? from : 0;
        int end = all == in ? after : all.writerIndex();
        int fenceStart = fence.find(all, Math.max(start, end - 128), end);
        if (fenceStart >= start && fence.end(all, fenceStart) == end) {
            head.deliver(all, start, fenceStart - start);
            releaseHeld();
            endHead();
            return after;
        }
        hold(in, all == in ? from : after, in.writerIndex());
        probeFence(head, fence);
        return in.writerIndex();
    }

    /** Looks for the fence if the head has stopped midway, as it does when a forged length swallows what follows. */
    void checkStalledFence() {
        Exchange head = waiting.peek();
        if (head != null && head.fence != null && held != null && probe == null) {
            skipToFence(head, head.fence, held);
        }
    }

    /** Either a reply was split, or Redis refused the ECHO. A fence that cannot be refused will tell which. */
    private void probeFence(Exchange head, Fence fence) {
        if (held != null && skipToFence(head, fence, held)) {
            return;
        }
        framesBeforeProbe = 0;
        for (Exchange exchange = head; exchange != null; exchange = exchange.next) {
            framesBeforeProbe += exchange.commands + (exchange.fence != null || exchange instanceof AuthCall ? 1 : 0);
        }
        probe = new Fence(fence.credentials, false);
        sender.accept(Call.ignoring(probe.command()));
    }

    private void settle(Exchange head, Fence sentProbe) {
        ByteBuf all = held;
        if (all == null || head.fence == null || skipToFence(head, head.fence, all)) {
            return;
        }
        int probeStart = sentProbe.find(all, 0, all.writerIndex());
        if (probeStart < 0) {
            return;
        }
        // The ECHO was refused. The frames can be trusted if they are exactly as many as the commands.
        var frames = Reply.split(ByteBufUtil.getBytes(all, 0, probeStart), 0, probeStart);
        if (frames.size() != framesBeforeProbe || !frames.get(head.commands).isError()) {
            throw new ProtocolException("a script's reply was split");
        }
        if (!frames.get(head.commands).isPassingError()) {
            head.fence.credentials.setEchoRefused();
        }
        int length = frames.subList(0, head.commands).stream()
                .mapToInt(frame -> frame.bytes().length)
                .sum();
        resume(head, all, length, length + frames.get(head.commands).bytes().length);
    }

    private boolean skipToFence(Exchange head, Fence fence, ByteBuf all) {
        int start = fence.find(all, 0, all.writerIndex());
        int end = start < 0 ? 0 : fence.end(all, start);
        if (end > 0) {
            resume(head, all, start, end);
        }
        return end > 0;
    }

    /** Gives the head what precedes its fence, and reads on after the fence. */
    private void resume(Exchange head, ByteBuf all, int fenceStart, int fenceEnd) {
        held = null;
        probe = null;
        scanner = new ReplyScanner();
        try {
            head.deliver(all, 0, fenceStart);
            endHead();
            read(all.readerIndex(fenceEnd));
        } finally {
            all.release();
        }
    }

    private ByteBuf hold(ByteBuf in, int from, int to) {
        if (held == null) {
            held = ByteBufAllocator.DEFAULT.compositeDirectBuffer(Integer.MAX_VALUE);
        }
        return held.writeBytes(in, from, to - from);
    }

    private void releaseHeld() {
        if (held != null) {
            held.release();
            held = null;
        }
    }

    private void endHead() {
        Exchange head = waiting.peek();
        if (head != null && head.expectsAnotherReply()) {
            head.repliesOwed = 1;
        } else if (head != null) {
            waiting.poll();
            ended++;
            countInFlight(-head.commands);
            head.end(true);
        }
    }

    private void countInFlight(int commands) {
        loop.counters.inFlight += owner instanceof DataConnection ? commands : 0;
    }

    /** Ends every exchange that still waits. */
    void abandon() {
        releaseHeld();
        for (Exchange exchange; (exchange = waiting.poll()) != null; ) {
            countInFlight(-exchange.commands);
            exchange.end(false);
        }
    }
}
