package io.respool.lane;

/** A class of commands that gets a data connection to itself where there is one to spare. */
public enum Traffic {
    ORDINARY,
    SCRIPTS,
    BULK,
    COMMITS
}
