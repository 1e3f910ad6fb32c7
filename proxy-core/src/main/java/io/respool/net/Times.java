package io.respool.net;

/** The times that depend on each other, or on one of Redis's. Any other stands beside the code that uses it. In nanoseconds. */
public final class Times {
    private static final long MILLISECOND = 1_000_000;

    /** Between two calls of a loop's tickers. */
    public static final long TICK = 25 * MILLISECOND;

    /** For how long something that is noted at every tick still counts. */
    public static final long RECENT = 4 * TICK;

    /** How late Redis may end a block. It looks at its timeouts ten times a second. */
    public static final long LATE_TIMEOUT = 250 * MILLISECOND;

    /** For how long a script may keep Redis silent. By default it answers BUSY after five seconds. */
    public static final long SCRIPT = 5500 * MILLISECOND;

    /** The longest pause between two attempts to connect. */
    public static final long LONGEST_BACKOFF = 500 * MILLISECOND;

    /** How long a publish may wait for an earlier SUBSCRIBE, whose connection may be in its backoff. */
    public static final long SUBSCRIBE_WAIT = 4 * LONGEST_BACKOFF;

    /** The longest random wait before an optional connection opens to a Redis that is nearly full. */
    public static final long ADMISSION = 3000 * MILLISECOND;

    /** How long a move of subscribers to another connection may take. */
    public static final long MOVE = 1000 * MILLISECOND;

    /** How long a publish may wait for a connection to be admitted, and for subscribers to move to it. */
    public static final long MOVE_WAIT = ADMISSION + 2 * MOVE;

    /** The least time after which a client that is still suspended is closed. One publish may meet both waits above. */
    public static final long SHORTEST_SUSPENSION = SUBSCRIBE_WAIT + MOVE_WAIT + 3000 * MILLISECOND;

    private Times() {}
}
