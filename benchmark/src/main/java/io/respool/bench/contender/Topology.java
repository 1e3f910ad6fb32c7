package io.respool.bench.contender;

/** How clients reach the proxy, and the proxy Redis. */
public enum Topology {
    /** Loopback TCP to one Redis. */
    PLAIN,
    /** As plain, with 250 ms of round trip to Redis. */
    DISTANT,
    /** TLS on both sides. */
    TLS,
    /** Unix sockets on both sides. */
    UNIX,
    /** Three primaries, and clients that do not know of Cluster. */
    CLUSTER
}
