package io.respool.testkit;

/** One run of a server, as a process or in a container. */
interface Launch {
    boolean isAlive();

    String log();

    /** Ends the server without letting it save, and waits until it has gone. */
    void kill();
}
