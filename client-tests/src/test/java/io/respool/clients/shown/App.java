package io.respool.clients.shown;

/** An application that uses one library's cluster or Sentinel client, and stays connected between its rounds. */
interface App extends AutoCloseable {
    /** Writes and reads keys of many slots, takes a job from a queue, and gets a message. It throws if anything fails. */
    void work(int round) throws Exception;

    /** Reads what an earlier round wrote, and writes nothing. */
    void read() throws Exception;

    @Override
    void close();
}
