package io.respool.fanout;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.respool.feature.Replies;
import io.respool.net.ByteQueue;
import org.jspecify.annotations.Nullable;

/** One published message on its way to one loop's subscribers. A large one is shared by them all, not copied. */
public final class Message implements Replies.Shared, AutoCloseable {
    private static final int SHARE_FROM_BYTES = 1024;

    /** Whether only the node that it came from delivers it. A cluster passes any other message to all its nodes. */
    public final boolean nodeLocal;

    private final byte[] original;
    private byte @Nullable [] converted;
    private @Nullable ByteBuf body;

    /** @param frame a message in either protocol, or a line of MONITOR */
    Message(byte[] frame, boolean nodeLocal) {
        original = frame;
        this.nodeLocal = nodeLocal;
    }

    /** The protocols differ only in this first byte. */
    private byte type(int protocol) {
        return (byte) (original[0] == '+' ? '+' : protocol == 3 ? '>' : '*');
    }

    @Override
    public byte[] frame(int protocol) {
        if (original[0] == type(protocol)) {
            return original;
        }
        if (converted == null) {
            converted = original.clone();
            converted[0] = type(protocol);
        }
        return converted;
    }

    @Override
    public void addTo(ByteQueue queue, int protocol) {
        if (original.length < SHARE_FROM_BYTES) {
            queue.add(frame(protocol));
            return;
        }
        if (body == null) {
            body = ByteBufAllocator.DEFAULT.directBuffer(original.length).writeBytes(original, 1, original.length - 1);
        }
        queue.add(new byte[] {type(protocol)});
        queue.addShared(body.retainedDuplicate());
    }

    @Override
    public void close() {
        if (body != null) {
            body.release();
        }
    }
}
