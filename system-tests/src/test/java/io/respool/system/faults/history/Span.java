package io.respool.system.faults.history;

/** A stretch of a run, in milliseconds since its start. */
record Span(long from, long to) {
    static final Span ALWAYS = new Span(Long.MIN_VALUE, Long.MAX_VALUE);

    long millis() {
        return to - from;
    }

    boolean overlaps(Span other) {
        return from <= other.to && other.from <= to;
    }

    boolean surrounds(Span other) {
        return from < other.from && other.to < to;
    }

    Span widenedBy(long millis) {
        return new Span(from - millis, to + millis);
    }

    @Override
    public String toString() {
        return from + ".." + to + " ms";
    }
}
