package io.respool.feature;

import io.respool.net.ByteQueue;

/** What a client is sent unasked. It goes behind the replies that are owed, so it never splits or overtakes one. */
public interface Pushes {
    /** A frame that many clients get, which need not be copied for each. */
    interface Shared {
        byte[] frame(int protocol);

        void addTo(ByteQueue queue, int protocol);
    }

    void push(byte[] frame);

    void push(Shared frame, int protocol);

    /** Sends a frame in a reply's place, even while pushes are held or CLIENT REPLY is off. */
    void acknowledge(byte[] frame);

    /** Keeps pushes back until the returned task has run. Holds may overlap, and a second run does nothing. */
    Runnable hold();

    /** Runs the task once the replies owed now have been written. */
    void afterOwed(Runnable task);
}
