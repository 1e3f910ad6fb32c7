package io.respool.system.faults.history;

/** The promises of docs/reliability.md, in its order. */
public enum Promise {
    BUDGET,
    UNCHANGED_CLIENTS,
    ORDER,
    AT_MOST_ONCE,
    ISOLATION,
    NO_FREE_ACCESS,
    BOUNDED_MEMORY,
    NO_LATE_EFFECTS,
    NO_HARM_TO_REDIS,
    BACK_TO_REST
}
