package io.respool.link;

import org.jspecify.annotations.Nullable;

/** The state that a connection must be in to carry a client's commands. */
public record Session(Credentials credentials, int db, int protocol, boolean noTouch) {
    // The generated equals and hashCode go through method handles, which are slow until fully compiled.
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Session that
                && credentials == that.credentials
                && db == that.db
                && protocol == that.protocol
                && noTouch == that.noTouch;
    }

    @Override
    public int hashCode() {
        return (credentials.hashCode() * 31 + db) * 31 + 2 * protocol + (noTouch ? 1 : 0);
    }

    public Session as(Credentials other) {
        return new Session(other, db, protocol, noTouch);
    }
}
