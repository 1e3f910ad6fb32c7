package io.respool.config;

/** What is checked of Redis's certificate. */
public enum Verify {
    /** That a trusted authority signed it, and that it is for the server's name. */
    FULL,
    /** Only that a trusted authority signed it. */
    CA,
    NONE
}
