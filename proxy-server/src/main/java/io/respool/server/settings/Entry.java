package io.respool.server.settings;

/**
 * One setting as the operator wrote it.
 *
 * @param text the value as on the command line; may be a secret
 * @param origin where it was written: a flag, a variable, or a file and line
 */
public record Entry(String name, String text, String origin) {
    @Override
    public String toString() {
        return name + " from " + origin;
    }
}
