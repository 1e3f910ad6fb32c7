package io.respool.link;

import io.netty.buffer.ByteBuf;
import io.respool.resp.ProtocolException;
import io.respool.resp.Reply;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongPredicate;

/** Replies that are gathered until they are whole, at a payer's charge. It can be used again. Confined to one loop. */
public final class HeldReplies {
    private static final byte[] NOTHING = {};
    private static final int LARGEST_ARRAY = Integer.MAX_VALUE - 8;

    private byte[] bytes = NOTHING;
    private int length;
    private boolean refused;

    /** The array, which may be longer than {@link #length}. */
    public byte[] bytes() {
        return bytes;
    }

    public int length() {
        return length;
    }

    public boolean isRefused() {
        return refused;
    }

    /**
     * Borrows the buffer. If the payer refuses, all is dropped, and so is what comes later.
     *
     * @param payer is given each change in the bytes held, and answers as {@link Account#charge} does
     */
    public void add(ByteBuf in, int index, int more, LongPredicate payer) {
        long needed = (long) length + more;
        if (!refused && needed > bytes.length) {
            int size = (int) Math.min(LARGEST_ARRAY, Math.max(needed, bytes.length * 3L / 2));
            if (payer.test(size - bytes.length) && size >= needed) {
                bytes = Arrays.copyOf(bytes, size);
            } else {
                boolean unused = payer.test(bytes.length - size);
                clear(payer);
                refused = true;
            }
        }
        if (!refused) {
            in.getBytes(index, bytes, length, more);
            length += more;
        }
    }

    /** The bytes as that many replies; none if they were dropped, or if a script has split its reply. */
    public List<Reply> split(int count) {
        if (count == 1 && !refused) {
            return List.of(Reply.of(length == bytes.length ? bytes : Arrays.copyOf(bytes, length)));
        }
        try {
            List<Reply> frames = Reply.split(bytes, 0, length);
            return frames.size() == count ? frames : List.of();
        } catch (ProtocolException e) {
            return List.of();
        }
    }

    public void clear(LongPredicate payer) {
        boolean unused = payer.test(-bytes.length);
        bytes = NOTHING;
        length = 0;
        refused = false;
    }
}
