package io.respool.upstream;

import java.util.OptionalLong;
import java.util.concurrent.TimeUnit;

/**
 * Learns the limits that a server does not tell from the links that it closes. A link can be closed for other reasons,
 * so what is learnt is forgotten after a while. Confined to the home loop.
 */
final class Hangups {
    private static final long SECOND_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long MEMORY_NANOS = TimeUnit.MINUTES.toNanos(30);

    /** A value that holds until a time; negative if there is none. */
    private record Guess(long value, long untilNanos) {
        static final Guess NONE = new Guess(-1, 0);

        OptionalLong at(long now) {
            return value >= 0 && untilNanos - now > 0 ? OptionalLong.of(value) : OptionalLong.empty();
        }

        Guess loweredTo(long lower, long now) {
            return new Guess(Math.min(lower, at(now).orElse(lower)), now + MEMORY_NANOS);
        }
    }

    private Guess requestBytes = Guess.NONE;
    private Guess idleSeconds = Guess.NONE;
    private Guess firstIdleSeconds = Guess.NONE;
    private long idleClosedNanos;

    /** The server closed a link over a request of about that size. */
    void closedOver(long bytes, long now) {
        // The size may include small commands that went with the large one.
        requestBytes = requestBytes.loweredTo(Math.max(LimitReader.LEAST_BYTES, bytes - bytes / 16), now);
    }

    /** The server closed a link that had been unused for that long. A restart does that too, but to all links at once. */
    void closedIdle(long unusedNanos, long now) {
        if (unusedNanos < SECOND_NANOS) {
            return;
        }
        // Redis counts whole seconds, and closes a link in the second after its timeout.
        long seconds = Math.max(1, unusedNanos / SECOND_NANOS - 1);
        OptionalLong first = firstIdleSeconds.at(now);
        if (first.isPresent() && now - idleClosedNanos > SECOND_NANOS && Math.abs(first.getAsLong() - seconds) <= 2) {
            idleSeconds = idleSeconds.loweredTo(Math.min(seconds, first.getAsLong()), now);
        }
        firstIdleSeconds = new Guess(seconds, now + MEMORY_NANOS);
        idleClosedNanos = now;
    }

    OptionalLong requestBytes(long now) {
        return requestBytes.at(now);
    }

    OptionalLong idleSeconds(long now) {
        return idleSeconds.at(now);
    }
}
