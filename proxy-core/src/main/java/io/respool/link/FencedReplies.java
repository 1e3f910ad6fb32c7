package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.respool.resp.ProtocolException;
import io.respool.resp.Reply;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The bytes that a link has read for a fenced exchange, kept until it is certain that they are that exchange's.
 *
 * <p>The fence's reply either holds the nonce or is an error line. So whatever precedes the first nonce and the first
 * error line is the exchange's own, and large replies stream up to there. What follows an error line is held, and
 * reported to the exchange. If the exchange refuses that, its replies are skipped.
 */
final class FencedReplies {
    /** Up to this much is held without streaming or reporting it. */
    static final int SMALL_BYTES = 32 * 1024;

    /** The end of the bytes is always kept, since the fence's reply may have begun there. */
    private static final int TAIL_BYTES = 1024;

    private final Fence fence;
    private Exchange exchange;
    private ByteBuf held = newBuffer();

    /** Where in the held bytes the exchange's replies end, going by their framing; negative if that is not known. */
    private int repliesEnd = -1;

    /** No nonce starts before this index. */
    private int searched;

    /** Where the fence's reply starts and ends, once that is known. */
    private int fenceStart = -1;

    private int fenceEnd;
    private @Nullable Fence probe;
    private int probeSearched;
    private int framesBehind;
    private long reported;
    private boolean atErrorLine;
    private boolean skipping;

    FencedReplies(Exchange exchange, Fence fence) {
        this.exchange = exchange;
        this.fence = fence;
    }

    /** A buffer that grows without moving what it holds. */
    static ByteBuf newBuffer() {
        return ByteBufAllocator.DEFAULT.compositeDirectBuffer(Integer.MAX_VALUE);
    }

    /** Notes that by their framing the exchange's replies end that far into the bytes that are added next. */
    void markRepliesEnd(int offset) {
        repliesEnd = held.writerIndex() + offset;
    }

    void add(ByteBuf in, int from, int to) {
        held.writeBytes(in, from, to - from);
        if (held.writerIndex() > SMALL_BYTES && !findNonce()) {
            passOn();
        }
    }

    private void passOn() {
        int end = held.writerIndex() - TAIL_BYTES;
        if (repliesEnd >= 0 && Fence.isErrorLine(held, repliesEnd)) {
            // The fence may have been refused there. What follows would then belong to other exchanges.
            end = Math.min(end, repliesEnd);
            atErrorLine = true;
        }
        if (!skipping && !atErrorLine) {
            int errorLine = Fence.findErrorLine(held, held.writerIndex());
            atErrorLine = errorLine >= 0;
            drop(atErrorLine ? Math.min(errorLine, end) : end);
        } else if (skipping) {
            drop(end);
        }
        if (!skipping && held.writerIndex() > Math.max(SMALL_BYTES, reported)) {
            int more = (int) (held.writerIndex() - reported);
            reported += more;
            skipping = !exchange.hold(more);
        }
    }

    /** Gives the exchange the first bytes, unless it is skipping, and forgets them. */
    private void drop(int length) {
        if (length > 0) {
            deliver(length);
            ByteBuf rest = newBuffer().writeBytes(held, length, held.writerIndex() - length);
            held.release();
            held = rest;
            repliesEnd = Math.max(-1, repliesEnd - length);
            searched = Math.max(0, searched - length);
            probeSearched = Math.max(0, probeSearched - length);
        }
    }

    private void deliver(int length) {
        if (!skipping && length > 0) {
            exchange.deliver(held, 0, length);
        }
    }

    private boolean findNonce() {
        if (fenceStart < 0) {
            fenceStart = fence.find(held, searched, held.writerIndex());
            searched = Math.max(0, held.writerIndex() - TAIL_BYTES);
        }
        if (fenceStart >= 0 && fenceEnd == 0) {
            fenceEnd = fence.end(held, fenceStart);
        }
        return fenceStart >= 0;
    }

    /** Whether the fence's reply has been seen whole. */
    boolean hasPassedFence() {
        return fenceEnd > 0;
    }

    boolean endsWithFence() {
        return findNonce() && fenceEnd == held.writerIndex();
    }

    /** Returns the command of a fence that Redis cannot refuse, to be written behind that many frames of others. */
    byte[] startProbe(int frames) {
        framesBehind = frames;
        probe = new Fence(fence.credentials, false);
        return probe.command();
    }

    boolean isProbing() {
        return probe != null;
    }

    boolean isSkipping() {
        return skipping;
    }

    /**
     * Whether it is now known where the fence's reply is.
     *
     * @throws ProtocolException if that can never be known
     */
    boolean findFence() {
        if (findNonce() || probe == null) {
            return hasPassedFence();
        }
        int probeStart = probe.find(held, probeSearched, held.writerIndex());
        if (probeStart < 0) {
            probeSearched = Math.max(0, held.writerIndex() - TAIL_BYTES);
            return false;
        }
        // The fence was refused. The frames can be trusted if they are exactly as many as the commands.
        int length = repliesEnd < 0 ? 0 : Math.max(0, probeStart - repliesEnd);
        List<Reply> frames = Reply.split(ByteBufUtil.getBytes(held, Math.max(0, repliesEnd), length), 0, length);
        if (frames.size() != 1 + framesBehind || !frames.get(0).isError()) {
            throw new ProtocolException("a script's reply was split");
        }
        if (!frames.get(0).isPassingError()) {
            fence.credentials.setEchoRefused();
        }
        fenceStart = repliesEnd;
        fenceEnd = repliesEnd + frames.get(0).length();
        return true;
    }

    /** Gives the exchange the rest of its replies, and returns what follows the fence, for the caller to release. */
    ByteBuf finish() {
        letGo();
        deliver(fenceStart);
        return held.readerIndex(fenceEnd);
    }

    /** Goes on for the exchange that takes this one's place. */
    void handTo(Exchange successor) {
        letGo();
        exchange = successor;
    }

    void discard() {
        letGo();
        held.release();
        held = Unpooled.EMPTY_BUFFER;
    }

    private void letGo() {
        if (reported > 0) {
            exchange.letGo(reported);
            reported = 0;
        }
    }
}
