package io.respool.net;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.CompositeByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.respool.resp.Resp;
import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Bytes waiting to be written, packed into few buffers. It holds no buffer while empty. Confined to one loop. */
public final class ByteQueue {
    private static final int LARGEST_CHUNK = 64 * 1024;
    private static final int SHARE_FROM_BYTES = 256 * 1024;

    private final int smallestChunk;
    private @Nullable ArrayDeque<ByteBuf> earlier;
    private @Nullable ByteBuf last;
    private int room;
    private long size;

    public ByteQueue(int smallestChunk) {
        this.smallestChunk = smallestChunk;
    }

    public long size() {
        return size;
    }

    /** Those arrays, of that many bytes in all, as one buffer that {@link #add} need not copy if it is large. The caller releases it. */
    public static ByteBuf join(List<byte[]> parts, int length) {
        if (length < SHARE_FROM_BYTES) {
            return Unpooled.wrappedBuffer(Resp.concat(parts));
        }
        ByteBuf whole = ByteBufAllocator.DEFAULT.directBuffer(length);
        parts.forEach(whole::writeBytes);
        return ByteBufAllocator.DEFAULT.compositeDirectBuffer().addComponent(true, whole);
    }

    /** Borrows the buffer. A long stretch of a composite is shared instead of copied, so must not be overwritten. */
    public void add(ByteBuf in, int index, int length) {
        if (length >= SHARE_FROM_BYTES && in instanceof CompositeByteBuf composite) {
            for (ByteBuf part : composite.decompose(index, length)) {
                addChunk(part.retain(), 0);
            }
        } else {
            reserve(length).writeBytes(in, index, length);
        }
    }

    public void add(byte[] bytes) {
        add(bytes, bytes.length);
    }

    public void add(byte[] bytes, int length) {
        reserve(length).writeBytes(bytes, 0, length);
    }

    /** Takes the buffer. */
    public void addShared(ByteBuf buffer) {
        addChunk(buffer, 0);
    }

    public void moveTo(ByteQueue other) {
        for (ByteBuf chunk; (chunk = poll()) != null; ) {
            other.addChunk(chunk, 0);
        }
    }

    /** Writes everything, without flushing. */
    public void moveTo(Channel channel) {
        for (ByteBuf chunk; (chunk = poll()) != null; ) {
            channel.write(chunk, channel.voidPromise());
        }
    }

    /** Removes that many bytes from the front, moving them to the other queue if there is one. */
    public void take(long bytes, @Nullable ByteQueue other) {
        long left = bytes;
        for (ByteBuf chunk; left > 0 && (chunk = peek()) != null; ) {
            int length = (int) Math.min(left, chunk.readableBytes());
            if (other != null) {
                other.addShared(chunk.retainedSlice(chunk.readerIndex(), length));
            }
            chunk.skipBytes(length);
            size -= length;
            left -= length;
            if (!chunk.isReadable()) {
                poll();
                chunk.release();
            }
        }
    }

    public void clear() {
        for (ByteBuf chunk; (chunk = poll()) != null; ) {
            chunk.release();
        }
    }

    private ByteBuf reserve(int length) {
        ByteBuf chunk = last;
        if (chunk == null || room < length) {
            int capacity = Math.max(length, (int) Math.max(smallestChunk, Math.min(size, LARGEST_CHUNK)));
            chunk = ByteBufAllocator.DEFAULT.directBuffer(capacity);
            addChunk(chunk, capacity);
        }
        room -= length;
        size += length;
        return chunk;
    }

    private void addChunk(ByteBuf chunk, int writable) {
        if (last != null) {
            if (earlier == null) {
                earlier = new ArrayDeque<>();
            }
            earlier.add(last);
        }
        last = chunk;
        room = writable;
        size += chunk.readableBytes();
    }

    private @Nullable ByteBuf peek() {
        return earlier == null || earlier.isEmpty() ? last : earlier.peek();
    }

    private @Nullable ByteBuf poll() {
        ByteBuf chunk = earlier == null ? null : earlier.poll();
        if (chunk == null) {
            chunk = last;
            last = null;
        }
        if (chunk != null) {
            size -= chunk.readableBytes();
        }
        return chunk;
    }
}
