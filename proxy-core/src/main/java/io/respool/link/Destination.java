package io.respool.link;

/** The server that a link leads to, as far as a link needs to know it. Thread-safe. */
public interface Destination {
    ServerQuirks quirks();

    InFlightLimits limits();

    /** After how long a reply counts as overdue. */
    long overdueNanos();
}
