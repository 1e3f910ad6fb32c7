package io.respool.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.DefaultMaxMessagesRecvByteBufAllocator;
import java.nio.ByteBuffer;

/** One buffer that all of a loop's sockets read into in turn. Handlers copy what they keep. */
final class ReadBuffer extends DefaultMaxMessagesRecvByteBufAllocator {
    private final ByteBuf buffer;

    ReadBuffer(int size) {
        // It lives as long as its loop, and the garbage collector frees it.
        buffer = Unpooled.wrappedBuffer(ByteBuffer.allocateDirect(size));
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
}
