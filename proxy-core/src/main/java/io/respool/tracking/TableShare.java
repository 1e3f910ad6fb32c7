package io.respool.tracking;

import java.util.Locale;

/**
 * The part of Redis's tracking table that keys are to be armed in.
 *
 * @param mostBytes the feature's own limit, beside those that follow from the server's
 * @param keysInUse how many of the share's keys are still being read. Room is kept for those that will take their place
 */
public record TableShare(Purpose purpose, long mostBytes, long keysInUse) {
    public static final TableShare WATCH = new TableShare(Purpose.WATCH, Long.MAX_VALUE, 0);
    public static final TableShare BLOCKING = new TableShare(Purpose.BLOCKING, Long.MAX_VALUE, 0);
    static final TableShare CLIENT = new TableShare(Purpose.CLIENT, Long.MAX_VALUE, 0);

    /** What a key was armed for. */
    public enum Purpose {
        WATCH,
        BLOCKING,
        CACHE,
        /** A client's own CLIENT TRACKING. It is never refused, since Redis would not refuse it either. */
        CLIENT;

        public String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }
}
