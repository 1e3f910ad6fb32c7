package io.respool.resp;

/** What became of a command. No text that Redis sends can change it. */
public enum Outcome {
    /** The reply is Redis's, or the proxy's in its place. An error's text may be a script's own invention. */
    ANSWERED,
    /** It never reached Redis, for a reason that {@link NotSent} names, so it may be sent again. */
    NOT_SENT,
    /** It may have run, but its connection ended before the reply came. */
    LOST
}
