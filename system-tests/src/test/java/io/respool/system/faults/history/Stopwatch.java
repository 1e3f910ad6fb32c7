package io.respool.system.faults.history;

/** The time that all clients and accidents of one run are recorded in. */
final class Stopwatch {
    private final long startNanos = System.nanoTime();

    long millis() {
        return (System.nanoTime() - startNanos) / 1_000_000;
    }

    Span since(long millis) {
        return new Span(millis, millis());
    }
}
