package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import org.jspecify.annotations.Nullable;

/** A frame that came unasked and spans several reads. It is held until whole, unless its listener refuses its size. */
final class PartialPush {
    private static final int UNREPORTED_BYTES = 64 * 1024;

    private final ReplyMatcher.Listener listener;
    private final ByteBuf held = FencedReplies.newBuffer();
    private boolean reported;

    /** The beginning of a frame that is being skipped. */
    private byte @Nullable [] head;

    PartialPush(ReplyMatcher.Listener listener) {
        this.listener = listener;
    }

    void add(ByteBuf in, int from, int to) {
        if (head != null) {
            return;
        }
        held.writeBytes(in, from, to - from);
        if (held.writerIndex() > UNREPORTED_BYTES) {
            reported = true;
            if (!listener.mayHold(held.writerIndex())) {
                byte[] beginning = ByteBufUtil.getBytes(held, 0, UNREPORTED_BYTES);
                discard();
                head = beginning;
            }
        }
    }

    /** Takes the last bytes, and returns the frame; null if it was skipped. */
    byte @Nullable [] finish(ByteBuf in, int from, int to) {
        add(in, from, to);
        if (head != null) {
            listener.skipped(head);
            return null;
        }
        byte[] frame = ByteBufUtil.getBytes(held);
        discard();
        return frame;
    }

    void discard() {
        if (head == null) {
            held.release();
            if (reported) {
                listener.mayHold(0);
            }
        }
    }
}
