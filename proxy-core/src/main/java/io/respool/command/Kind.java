package io.respool.command;

/** How the proxy serves a command. */
public enum Kind {
    /** Forwarded as it is. */
    PLAIN,
    /** A name that neither the proxy nor the server lists. Forwarded behind a fence. */
    UNKNOWN,
    /** Has subcommands that differ in kind. */
    CONTAINER,
    /** Forwarded, after which the proxy reads the server's limits and users again. */
    RECONFIGURE,
    /** Changes which keys exist without an invalidation. */
    SWAPDB,
    /** Sent on the control connection, to get past data connections that are stuck. */
    URGENT,
    PAUSE,
    INFO,
    AUTH,
    HELLO,
    RESET,
    QUIT,
    SELECT,
    READ_MODE,
    /** A CLIENT subcommand about the client itself. */
    CLIENT_SELF,
    /** A CLIENT subcommand about the proxy's other clients. */
    CLIENT_OTHERS,
    TRACKING,
    MULTI,
    EXEC,
    DISCARD,
    WATCH,
    UNWATCH,
    BLOCKING,
    WAIT,
    SUBSCRIBE,
    UNSUBSCRIBE,
    MONITOR,
    /** Refused unless the allow setting names it. */
    GUARDED,
    /** Would take over a shared connection. */
    REFUSED,
    /** The start of an HTTP request, on which Redis hangs up. */
    HTTP
}
