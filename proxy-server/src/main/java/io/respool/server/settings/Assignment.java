package io.respool.server.settings;

import org.jspecify.annotations.Nullable;

/**
 * One setting as the operator wrote it.
 *
 * @param pool the pool that it was written under, or null for the top level
 * @param text the value as on the command line; may be a secret
 * @param origin where it was written: a flag, a variable, or a file and line
 */
public record Assignment(@Nullable String pool, String name, String text, String origin) {
    public Assignment(String name, String text, String origin) {
        this(null, name, text, origin);
    }

    /** How a message about it starts. */
    String subject() {
        return pool == null ? name : "pool " + pool + ": " + name;
    }

    @Override
    public String toString() {
        return name + " from " + origin;
    }
}
