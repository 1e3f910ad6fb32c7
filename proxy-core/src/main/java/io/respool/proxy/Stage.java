package io.respool.proxy;

/** Where a proxy, or one of its pools, is in its life. It only moves forward. */
enum Stage {
    SERVING,
    /** It is unready, and its clients are leaving or about to be asked to. */
    DRAINING,
    STOPPED
}
