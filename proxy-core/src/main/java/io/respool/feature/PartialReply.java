package io.respool.feature;

/** One reply that is written to its client in parts. Nothing else comes between them. Call it on the client's loop. */
public interface PartialReply {
    void add(byte[] part);

    void finish();

    /** The rest will never come. As on Redis, the client learns that by a close. */
    void lose();
}
