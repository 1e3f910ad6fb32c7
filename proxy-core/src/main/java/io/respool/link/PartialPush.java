package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.respool.memory.Holding;
import org.jspecify.annotations.Nullable;

/** A frame that came unasked and spans several reads. It is held until whole, unless the ledger wants the room. */
final class PartialPush {
    private static final int HEAD_BYTES = 64 * 1024;

    private final ReplyMatcher.Listener listener;
    private final ByteBuf held = FencedReplies.newBuffer();
    private final Holding charge;

    /** The beginning of a frame that is being skipped. */
    private byte @Nullable [] head;

    PartialPush(ReplyMatcher.Listener listener, Holding charge) {
        this.charge = charge;
        this.listener = listener;
    }

    void add(ByteBuf in, int from, int to) {
        if (head != null) {
            return;
        }
        held.writeBytes(in, from, to - from);
        if (!charge.resize(held.writerIndex())) {
            byte[] beginning = ByteBufUtil.getBytes(held, 0, Math.min(HEAD_BYTES, held.writerIndex()));
            discard();
            head = beginning;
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
            charge.resize(0);
        }
    }
}
