package io.respool.client;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A place in the order of one client's replies. */
final class Slot {
    @Nullable
    Slot next;

    /** What has come while it was not first. */
    @Nullable
    List<byte[]> early;

    /** What is to run when it becomes first. */
    @Nullable
    List<Runnable> whenFirst;

    boolean done;

    /** Whether CLIENT REPLY has turned its reply off. */
    boolean muted;

    /** Whether its reply will never come, so that nothing after it may be sent either. */
    boolean lost;

    void keep(byte[] bytes) {
        if (early == null) {
            early = new ArrayList<>(1);
        }
        early.add(bytes);
    }
}
