package io.respool.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.DefaultMaxMessagesRecvByteBufAllocator;

/** One buffer that all of a loop's sockets read into in turn. Handlers copy what they keep. */
final class ReadBuffer extends DefaultMaxMessagesRecvByteBufAllocator {
    private final ByteBuf buffer;

    ReadBuffer(int size) {
        buffer = ByteBufAllocator.DEFAULT.directBuffer(size, size);
    }

    @Override
    @SuppressWarnings("deprecation") // Netty's signature names the deprecated Handle.
    public Handle newHandle() {
        return new MaxMessageHandle() {
            @Override
            public ByteBuf allocate(ByteBufAllocator unused) {
                return buffer.clear().retain();
            }

            @Override
            public int guess() {
                return buffer.capacity();
            }
        };
    }

    void release() {
        buffer.release();
    }
}
