package io.respool.command;

/** How the proxy serves a command. */
public enum Kind {
    /** Forwarded as it is. */
    PLAIN,
    /** A name that the table lacks. Forwarded, behind a fence, only if the allow setting names it. */
    UNKNOWN,
    /** Has subcommands that differ in kind. */
    CONTAINER,
    /** Served by the handler that a feature has declared for it. */
    LOCAL,
    /** Refused unless the allow setting names it. */
    GUARDED,
    /** Would take over a shared connection. */
    REFUSED,
    /** The start of an HTTP request, on which Redis hangs up. */
    HTTP
}
