package io.respool.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.DefaultMaxMessagesRecvByteBufAllocator;
import java.nio.ByteBuffer;

/**
 * One buffer that all of a loop's sockets read into in turn. Handlers copy what they keep of it. A socket that has just
 * filled it is amid something large, and gets a buffer of its own, which can be kept without a copy.
 */
final class ReadBuffer extends DefaultMaxMessagesRecvByteBufAllocator {
    private final ByteBuf buffer;
    private final boolean lendsOwn;

    /** @param lendsOwn false if no handler would keep a buffer */
    ReadBuffer(int size, boolean lendsOwn) {
        // It lives as long as its loop, and the garbage collector frees it.
        buffer = Unpooled.wrappedBuffer(ByteBuffer.allocateDirect(size));
        this.lendsOwn = lendsOwn;
    }

    boolean is(ByteBuf other) {
        return other == buffer;
    }

    @Override
    @SuppressWarnings("deprecation") // Netty's signature names the deprecated Handle.
    public Handle newHandle() {
        return new MaxMessageHandle() {
            @Override
            public ByteBuf allocate(ByteBufAllocator allocator) {
                return lendsOwn && lastBytesRead() == guess()
                        ? allocator.directBuffer(guess())
                        : buffer.clear().retain();
            }

            @Override
            public int guess() {
                return buffer.capacity();
            }
        };
    }
}
