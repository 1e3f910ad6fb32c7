package io.respool.cache;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** What a cached reply is the answer to. */
final class Name {
    final int db;
    final byte[] request;

    private final int protocol;
    private final int hash;

    Name(int db, int protocol, byte[] request) {
        this.db = db;
        this.protocol = protocol;
        this.request = request;
        hash = (Arrays.hashCode(request) * 31 + db) * 31 + protocol;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Name that
                && db == that.db
                && protocol == that.protocol
                && Arrays.equals(request, that.request);
    }

    @Override
    public int hashCode() {
        return hash;
    }
}
