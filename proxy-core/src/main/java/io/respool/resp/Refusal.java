package io.respool.resp;

import org.jspecify.annotations.Nullable;

/**
 * The errors that come from the server's state and not from the command. The command did not run, and may succeed
 * later. A script can return any of these texts after it has run, so they say nothing about a script.
 */
public enum Refusal {
    BUSY(true),
    LOADING(true),
    MASTERDOWN(true),
    CLUSTERDOWN(true),
    OOM(false),
    READONLY(false),
    MISCONF(false),
    NOREPLICAS(false);

    private static final Refusal[] ALL = values();

    private final boolean stopsReads;

    Refusal(boolean stopsReads) {
        this.stopsReads = stopsReads;
    }

    /** Whether it refuses reads as well as writes. */
    public boolean stopsReads() {
        return stopsReads;
    }

    /** Null if the reply is no such error. */
    public static @Nullable Refusal of(Reply reply) {
        return reply.isAnswered() && reply.isError() ? of(reply.text()) : null;
    }

    /** The same for the text of an error, or its beginning. */
    public static @Nullable Refusal of(String error) {
        for (Refusal refusal : ALL) {
            if (error.startsWith(refusal.name())
                    && error.startsWith(" ", refusal.name().length())) {
                return refusal;
            }
        }
        return null;
    }
}
