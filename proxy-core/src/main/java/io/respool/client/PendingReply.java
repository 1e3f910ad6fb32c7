package io.respool.client;

import io.netty.buffer.ByteBuf;
import io.respool.net.ByteQueue;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A place in the order of one client's replies, and what has come for it while it was not first. */
final class PendingReply {
    private static final byte[] NOTHING = {};
    private static final int SMALL_BYTES = 1024;

    /** The run that it is part of, and that is free again when it leaves the order. */
    final @Nullable Run run;

    @Nullable
    PendingReply next;

    boolean done;

    /** Whether CLIENT REPLY has turned its reply off. */
    boolean muted;

    /** Whether its reply will never come, so that nothing after it may be sent either. */
    boolean lost;

    /** The start of the reply, in an array that is used again. What does not fit follows in the queue. */
    private byte[] small = NOTHING;

    private int smallLength;
    private @Nullable ByteQueue rest;
    private @Nullable List<Runnable> whenFirst;

    PendingReply() {
        this(null);
    }

    PendingReply(@Nullable Run run) {
        this.run = run;
    }

    long size() {
        return smallLength + (rest == null ? 0 : rest.size());
    }

    /** Borrows the buffer. */
    void keep(ByteBuf in, int index, int length) {
        if (rest == null && length <= SMALL_BYTES - smallLength) {
            if (length > small.length - smallLength) {
                small = Arrays.copyOf(small, Math.min(SMALL_BYTES, Math.max(smallLength + length, 2 * small.length)));
            }
            in.getBytes(index, small, smallLength, length);
            smallLength += length;
        } else {
            rest = rest == null ? new ByteQueue(SMALL_BYTES) : rest;
            rest.add(in, index, length);
        }
    }

    /** Moves what it has kept to that queue, or drops it. */
    void moveTo(@Nullable ByteQueue queue) {
        if (queue != null && smallLength > 0) {
            queue.add(small, smallLength);
        }
        if (rest != null && queue != null) {
            rest.moveTo(queue);
        } else if (rest != null) {
            rest.clear();
        }
        smallLength = 0;
        rest = null;
    }

    void whenFirst(Runnable task) {
        whenFirst = whenFirst == null ? new ArrayList<>(1) : whenFirst;
        whenFirst.add(task);
    }

    void becomeFirst() {
        List<Runnable> tasks = whenFirst;
        if (tasks != null) {
            whenFirst = null;
            tasks.forEach(Runnable::run);
        }
    }
}
