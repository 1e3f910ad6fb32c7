package io.respool.resp;

import io.netty.buffer.ByteBuf;

/**
 * A stretch of a buffer copied into an array, where scanning is several times cheaper. It is small, so that the
 * payload of a large value is mostly skipped rather than copied. One loop's scanners of one kind share a window.
 */
public final class Window {
    private static final int SIZE = 2048;

    /** Has room past the end for a zero that stops digit loops, and for reading a name eight bytes at a time. */
    final byte[] bytes = new byte[SIZE + Long.BYTES];

    /** The buffer's index of {@code bytes[0]}. */
    int base;

    int length;

    /** The last index from which the lookahead is covered. */
    private int coveredTo = -1;

    /** Forgets the copy. Call it before scanning another buffer, or one that has changed. */
    public void clear() {
        coveredTo = -1;
    }

    /** Makes sure the array holds the next 128 bytes from that index, or all that there are, and returns their offset. */
    int cover(ByteBuf in, int index) {
        if (index > coveredTo) {
            load(in, index);
        }
        return index - base;
    }

    /** Copies a stretch of the buffer that is being scanned to the start of an array, from here if it can. */
    public void copy(ByteBuf in, int index, byte[] to, int count) {
        if (index >= base && index + count <= base + length) {
            System.arraycopy(bytes, index - base, to, 0, count);
        } else {
            in.getBytes(index, to, 0, count);
        }
    }

    private void load(ByteBuf in, int index) {
        int available = in.writerIndex() - index;
        base = index;
        length = Math.min(available, SIZE);
        coveredTo = index + (length == available ? length : length - 128);
        in.getBytes(index, bytes, 0, length);
        bytes[length] = 0;
    }
}
