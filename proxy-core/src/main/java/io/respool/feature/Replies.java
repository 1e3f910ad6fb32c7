package io.respool.feature;

import io.respool.net.ByteQueue;
import java.util.List;

/** What one client is sent. A <i>push</i> is sent unasked. It goes behind the replies that are owed, so it never splits or overtakes one. */
public interface Replies {
    /** A frame that many clients get, which need not be copied for each. */
    interface Shared {
        byte[] frame(int protocol);

        void addTo(ByteQueue queue, int protocol);
    }

    /** Whether no reply is owed. */
    boolean isIdle();

    /** Answers the current command with a reply that is too large to be held whole. */
    PartialReply inParts();

    /**
     * Notes, for the statistics, that a command which a feature served has its outcome now.
     *
     * @param inner the commands that an EXEC ran
     */
    void served(Statement statement, List<Statement> inner, boolean lost);

    default void served(Statement statement) {
        served(statement, List.of(), false);
    }

    void push(byte[] frame);

    void push(Shared frame, int protocol);

    /** Sends a frame in a reply's place, even while pushes are held or CLIENT REPLY is off. */
    void acknowledge(byte[] frame);

    /** Keeps pushes back until the returned task has run. Holds may overlap, and a second run does nothing. */
    Runnable holdPushes();

    /** Runs the task once the replies owed now have been written. */
    void afterOwed(Runnable task);
}
