package io.respool.system.faults.history;

/** A stretch of a run, in milliseconds since its start. */
public record Span(long from, long to) {
    public static final Span ALWAYS = new Span(Long.MIN_VALUE, Long.MAX_VALUE);

    long millis() {
        return to - from;
    }

    public boolean overlaps(Span other) {
        return from <= other.to && other.from <= to;
    }

    boolean surrounds(Span other) {
        return from < other.from && other.to < to;
    }

    public Span widenedBy(long millis) {
        return new Span(from - millis, to + millis);
    }

    @Override
    public String toString() {
        return from + ".." + to + " ms";
    }
}
