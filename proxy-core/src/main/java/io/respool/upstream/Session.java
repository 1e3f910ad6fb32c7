package io.respool.upstream;

/** The state that a connection must be in to carry a client's commands. */
public record Session(Credentials credentials, int db, int protocol, boolean noTouch) {
    public Session as(Credentials other) {
        return new Session(other, db, protocol, noTouch);
    }
}
