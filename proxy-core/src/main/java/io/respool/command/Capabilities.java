package io.respool.command;

import io.respool.resp.NotSent;
import io.respool.resp.Reply;
import java.util.EnumMap;
import java.util.Map;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** What one server was found to do, and the limits that it has told. What is not known yet counts as missing. Immutable. */
public final class Capabilities {
    private static final Reply NOT_ASKED = Reply.notSent(NotSent.UNREACHABLE, "Redis has not said yet what it can do");

    /** Those of a server that has not been asked. */
    public static final Capabilities UNKNOWN = unknown();

    /** A setting of the server. For each, 0 means that there is no limit. */
    public enum Limit {
        MAX_CLIENTS,
        MAX_MEMORY_BYTES,
        /** What all clients' buffers may hold together before it closes some. */
        CLIENTS_MEMORY_BYTES,
        TRACKING_TABLE_KEYS,
        /** After this long without a command, it closes a connection that is neither subscribed nor blocked. */
        IDLE_SECONDS,
        /** The longest argument. */
        BULK_BYTES,
        /** The longest request. */
        QUERY_BUFFER_BYTES,
        NORMAL_OUTPUT_HARD_BYTES,
        NORMAL_OUTPUT_SOFT_BYTES,
        PUBSUB_OUTPUT_HARD_BYTES,
        PUBSUB_OUTPUT_SOFT_BYTES,
        PUBSUB_OUTPUT_SOFT_SECONDS
    }

    private final Map<Capability, Reply> refusals = new EnumMap<>(Capability.class);
    private final Map<Limit, Long> limits = new EnumMap<>(Limit.class);

    private Capabilities() {}

    private static Capabilities unknown() {
        Capabilities none = new Capabilities();
        for (Capability capability : Capability.values()) {
            none.refusals.put(capability, NOT_ASKED);
        }
        return none;
    }

    public boolean has(Capability capability) {
        return !refusals.containsKey(capability);
    }

    /** Whether it is known to be missing. Neither this nor {@link #has} holds while the server has not said. */
    public boolean lacks(Capability capability) {
        Reply refusal = refusals.get(capability);
        return refusal != null && !refusal.isPassingError();
    }

    /**
     * Why it is missing: the server's own error, or one that says what the server did instead. It is a passing error
     * while the server has not said, and null if the capability is there.
     */
    public @Nullable Reply refusal(Capability capability) {
        return refusals.get(capability);
    }

    /** Empty if the server does not tell it. */
    public OptionalLong limit(Limit limit) {
        Long value = limits.get(limit);
        return value == null ? OptionalLong.empty() : OptionalLong.of(value);
    }

    /** With a capability found to be there, if the refusal is null, or to be missing. */
    public Capabilities with(Capability capability, @Nullable Reply refusal) {
        Capabilities next = copy();
        next.refusals.compute(capability, (unused, old) -> refusal);
        return next;
    }

    /** With a limit's value; a negative one is not known. */
    public Capabilities with(Limit limit, long value) {
        Capabilities next = copy();
        next.limits.compute(limit, (unused, old) -> value < 0 ? null : value);
        return next;
    }

    private Capabilities copy() {
        Capabilities copy = new Capabilities();
        copy.refusals.putAll(refusals);
        copy.limits.putAll(limits);
        return copy;
    }
}
