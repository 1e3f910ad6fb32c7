package io.respool.metrics;

import java.util.Locale;

/** Why a client's connection ended. */
public enum CloseReason {
    CLIENT,
    KILLED,
    ADMIN,
    PROTOCOL_ERROR,
    TLS_ERROR,
    MAX_CLIENTS,
    USER_MAX_CLIENTS,
    PROTECTED_MODE,
    LOGIN_REVOKED,
    IDLE_TIMEOUT,
    INPUT_LIMIT,
    OUTPUT_LIMIT,
    BUFFER_LIMIT,
    UPSTREAM_LOST,
    DRAIN,
    INTERNAL_ERROR;

    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
