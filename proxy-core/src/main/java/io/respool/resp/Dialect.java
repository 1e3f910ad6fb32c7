package io.respool.resp;

/** How a server reads malformed requests. Each has the changes of those before it. */
public enum Dialect {
    REDIS,
    /** A NUL in a header does not hide its line end. */
    VALKEY_8_1,
    /** An inline argument may go on after a closing quote. */
    VALKEY_9_0,
    /** Other bytes in place of a line end are an error. */
    VALKEY_9_1;

    /** That of a Valkey with this version, such as 80101; 0 is Redis. */
    public static Dialect ofValkey(int version) {
        if (version >= 90000) {
            return version >= 90100 ? VALKEY_9_1 : VALKEY_9_0;
        }
        return version >= 80100 ? VALKEY_8_1 : REDIS;
    }

    boolean isAtLeast(Dialect other) {
        return compareTo(other) >= 0;
    }
}
