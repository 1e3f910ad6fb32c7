package io.respool.tracking;

import io.respool.resp.Reply;
import java.util.List;

/**
 * What became of an attempt to arm keys.
 *
 * @param replies if the keys are armed, one for each command; otherwise just the error that says why not
 */
public record Arming(Result result, List<Reply> replies) {
    /** Whether Redis will report the next change to the keys. */
    public enum Result {
        ARMED,
        /** Nothing was sent: the keys' share of Redis's tracking table is full, or Redis is evicting from it. */
        FULL,
        /** The server, or the proxy's user there, cannot do it. */
        UNAVAILABLE,
        /** It failed for a reason that passes. */
        FAILED
    }

    public boolean isArmed() {
        return result == Result.ARMED;
    }

    /** The reply to the read, or the error. */
    public Reply last() {
        return replies.get(replies.size() - 1);
    }
}
