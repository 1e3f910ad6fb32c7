package io.respool.resp;

/** Why a command never reached Redis. */
public enum NotSent {
    /** No connection could be had in time. */
    UNREACHABLE,
    /** Its node has left the topology; another may take it. */
    NODE_LEFT,
    /** The link that held its WATCH has gone. */
    LEASE_LOST,
    /** Its sender took it back. */
    WITHDRAWN,
    /** The connection that it needs is in other use, or there is no memory for it. */
    NO_ROOM,
    /** Redis refused the change of user or database that had to come first. */
    SET_UP_REFUSED,
    /** The proxy is stopping. */
    STOPPING
}
