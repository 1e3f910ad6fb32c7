package io.respool.link;

import io.respool.command.Command;

/** What an {@link Exchange} may be marked with, beside the traits of its {@link Command}s. */
public final class Traits {
    /** It holds a MULTI, which would end another's WATCH. */
    public static final int TRANSACTION = 1 << 30;

    /** Tracking is first turned on for its link, with OPTIN, redirected to control. */
    public static final int TRACKS = 1 << 29;

    /** It takes data out of Redis, which is gone if the reply is not read. */
    public static final int POPS = 1 << 28;

    /** It has come through a lane or a lease. */
    public static final int FOR_CLIENT = 1 << 27;

    /** The traits of what Redis postpones while writes are paused. */
    public static final int PAUSABLE = Command.WRITES | Command.MAY_REPLICATE | POPS;

    private Traits() {}
}
