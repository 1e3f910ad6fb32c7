package io.respool.system.simulation.world;

import java.util.SplittableRandom;

/**
 * How a stretch of network carries bytes.
 *
 * @param latencyMicros the least time on the way
 * @param jitterMicros the most that is added to it
 * @param splitPercent how many writes arrive in several pieces
 * @param windowBytes how many unread bytes fit
 */
public record Wiring(int latencyMicros, int jitterMicros, int splitPercent, int windowBytes) {
    /** For the simulation's own connections. */
    public static final Wiring NEAR = new Wiring(10, 0, 0, 4 << 20);

    /** The longest that so many bytes take, at one window for each round trip. */
    public long millisFor(long bytes) {
        return bytes * 2 * (latencyMicros + jitterMicros) / windowBytes / 1000;
    }

    long delayNanos(SplittableRandom random) {
        return (latencyMicros + random.nextInt(jitterMicros + 1)) * Scheduler.MICROSECOND;
    }
}
