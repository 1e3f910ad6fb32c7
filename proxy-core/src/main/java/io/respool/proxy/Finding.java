package io.respool.proxy;

/**
 * The result of one check of Redis against the settings.
 *
 * @param message one line that names the node and, unless all is well, what to change
 */
public record Finding(Level level, String message) {
    /** An error stops the proxy from serving; a warning costs a feature or safety margin. */
    public enum Level {
        OK,
        WARNING,
        ERROR
    }
}
