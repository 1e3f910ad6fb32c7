package io.respool.config;

import java.time.Duration;

/**
 * How long a busy event loop may sleep to gather requests.
 *
 * @param auto whether it sleeps only while requests queue, or while trials show that it raises the throughput
 * @param limit the longest sleep; zero for none
 */
public record BatchDelay(boolean auto, Duration limit) {
    private static final Duration AUTO_LIMIT = Duration.ofNanos(500_000);

    static BatchDelay parse(String text) {
        if (text.equalsIgnoreCase("auto")) {
            return new BatchDelay(true, AUTO_LIMIT);
        }
        Duration limit = Values.durationOrOff(text);
        if (limit.compareTo(Duration.ofMillis(10)) > 0) {
            throw new ConfigException("expected at most 10ms");
        }
        return new BatchDelay(false, limit);
    }

    /** The longest sleep. */
    public long toNanos() {
        return limit.toNanos();
    }
}
