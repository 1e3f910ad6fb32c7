package io.respool.client;

import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A place in the order of one client's replies. */
final class PendingReply {
    private static final byte[] NOTHING = {};
    private static final int LARGEST_KEPT = 1024;

    @Nullable
    PendingReply next;

    /** What has come while it was not first. */
    byte[] early = NOTHING;

    int earlyLength;

    boolean done;

    /** Whether CLIENT REPLY has turned its reply off. */
    boolean muted;

    /** Whether its reply will never come, so that nothing after it may be sent either. */
    boolean lost;

    /** The run that it is part of, and that is free again when it leaves the order. */
    final @Nullable Run run;

    private boolean borrowed;
    private @Nullable List<Runnable> whenFirst;

    PendingReply() {
        this(null);
    }

    PendingReply(@Nullable Run run) {
        this.run = run;
    }

    void keep(ByteBuf in, int index, int length) {
        if (length > early.length - earlyLength) {
            early = Arrays.copyOf(
                    early, Math.max(Math.addExact(earlyLength, length), (int) Math.min(2L * early.length, 1 << 30)));
        }
        in.getBytes(index, early, earlyLength, length);
        earlyLength += length;
    }

    /** Keeps a whole reply, without copying it. */
    void keep(byte[] reply) {
        early = reply;
        earlyLength = reply.length;
        borrowed = true;
    }

    void forgetEarly() {
        early = borrowed || early.length > LARGEST_KEPT ? NOTHING : early;
        earlyLength = 0;
        borrowed = false;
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
