package io.respool.feature;

import io.respool.metrics.CloseReason;

/** Whether one client is still there, and the ways to close it. */
public interface Lifetime {
    /** Whether nothing that is written now will reach it. */
    boolean isGone();

    /** Whether nothing more may be sent to Redis for it. Any thread may ask. */
    boolean isCutOff();

    boolean isClosed();

    /** Closes it once it has the replies that it is owed. No later command runs. */
    void closeAfterReplies(CloseReason why);

    /** The same, with a last error that names the cause. */
    void refuseAndClose(CloseReason why, String cause);

    /** The current command may have run, but its reply will never come. As on Redis, the client learns that by a close. */
    void lose();

    /** Closes it at once, dropping what it is owed. */
    void close(CloseReason why);
}
