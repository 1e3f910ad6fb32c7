package io.respool.command;

/** Something that a server may or may not do for the proxy. Each is found by asking the server. */
public enum Capability {
    /** It speaks RESP3. Without it, the proxy's own connections are RESP2. */
    RESP3,
    /** It has HELLO, for either protocol. */
    HELLO,
    /** It has the CLIENT command, whether or not the proxy's own user may run it. */
    CLIENT,
    /** The control connection is told of changes to the keys that it arms, before any later reply. */
    TRACKING,
    /** Every connection to its address reaches it, and no other server. Only a check finds this out. */
    ONE_SERVER,
    /** It lists its commands. Without it, the built-in table decides. */
    COMMAND,
    /** It judges a user's right to a command without running it. */
    ACL_DRYRUN,
    /** It shows a user's rules and password hashes. */
    ACL_GETUSER,
    /** It tells its settings. */
    CONFIG,
    /** It answers INFO. */
    INFO,
    /** It has MONITOR, whether or not the proxy's own user may run it. */
    MONITOR,
    /** INFO gives the primary's replication offset and, for each replica, an offset that can be compared with it. */
    REPLICATION_OFFSETS,
    /** It refuses an EXEC with an argument as Redis does, as far as has been seen. */
    STRICT_EXEC,

    /** Such an EXEC has been seen to throw a queued command away. It does so whatever the user's rights. */
    EXEC_DISCARDS,
    /** A connection stays in its database when it logs in. */
    AUTH_KEEPS_DATABASE
}
