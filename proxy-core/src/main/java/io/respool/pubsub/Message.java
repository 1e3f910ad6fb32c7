package io.respool.pubsub;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.respool.feature.Pushes;
import io.respool.net.ByteQueue;
import org.jspecify.annotations.Nullable;

/** One published message on its way to one loop's subscribers. A large one is shared by them all, not copied. */
public final class Message implements Pushes.Shared, AutoCloseable {
    private static final int SHARE_FROM_BYTES = 1024;

    private final byte[] push;
    private byte @Nullable [] array;
    private @Nullable ByteBuf body;

    Message(byte[] push) {
        this.push = push;
    }

    /** The frame for that protocol, in which only the first byte differs. */
    @Override
    public byte[] frame(int protocol) {
        if (protocol == 3) {
            return push;
        }
        if (array == null) {
            array = push.clone();
            array[0] = '*';
        }
        return array;
    }

    @Override
    public void addTo(ByteQueue queue, int protocol) {
        if (push.length < SHARE_FROM_BYTES) {
            queue.add(frame(protocol));
            return;
        }
        if (body == null) {
            body = ByteBufAllocator.DEFAULT.directBuffer(push.length).writeBytes(push, 1, push.length - 1);
        }
        queue.add(new byte[] {(byte) (protocol == 3 ? '>' : '*')});
        queue.addShared(body.retainedDuplicate());
    }

    @Override
    public void close() {
        if (body != null) {
            body.release();
        }
    }
}
