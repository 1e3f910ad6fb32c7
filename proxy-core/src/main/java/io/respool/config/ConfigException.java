package io.respool.config;

/** Settings that cannot be used. The message is one line for the operator and holds no secret. */
public final class ConfigException extends RuntimeException {
    public ConfigException(String message) {
        super(message);
    }

    public ConfigException(String message, Throwable cause) {
        super(message, cause);
    }
}
