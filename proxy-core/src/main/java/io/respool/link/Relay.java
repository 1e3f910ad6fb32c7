package io.respool.link;

/** Takes over a {@link Call}'s last reply once that has grown large, and passes it on as it arrives. Called on the call's loop. */
public interface Relay {
    /** Borrows the start of the reply. Returns false to have the call go on holding it. */
    boolean begin(byte[] bytes, int from, int to);

    /** Takes the next part. Returns false if there is no memory for it, and the call then ends as lost. */
    boolean add(byte[] part);

    /** The bytes that it has been given and that its client has not read yet. */
    long backlog();
}
