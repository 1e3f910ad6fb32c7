package io.respool.system.faults.trial;

/** Something that happens to Redis or to a proxy for a while. {@link Trial} makes it happen. */
enum Accident {
    /** SIGSTOP, then SIGCONT. */
    REDIS_STOPPED,
    /** CLIENT PAUSE WRITE. */
    REDIS_WRITES_PAUSED,
    /** CLIENT PAUSE ALL. */
    REDIS_PAUSED,
    /** A script runs until it is killed. */
    REDIS_BUSY,
    /** Redis becomes a replica, then a primary again. */
    REDIS_DEMOTED,
    /** SIGKILL, and later a start from the append-only file. */
    REDIS_DOWN,
    /** Redis closes every client. */
    CONNECTIONS_KILLED,
    PROXY_PAUSED,
    PROXY_RELOADED;

    boolean strikesRedis() {
        return this != PROXY_PAUSED && this != PROXY_RELOADED;
    }

    /** Whether a reply on its way to a direct client can be lost. */
    boolean cutsConnections() {
        return this == REDIS_DOWN || this == CONNECTIONS_KILLED;
    }
}
