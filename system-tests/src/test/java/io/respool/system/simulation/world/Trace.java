package io.respool.system.simulation.world;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** All that happened in a run, in order. */
public final class Trace {
    private static final int KEPT_BYTES = 600;

    /** From the least to the most that a reader needs. */
    public enum Weight {
        BYTES,
        DETAIL,
        EVENT
    }

    /** One thing that happened. For bytes, the text names the two ports. */
    public record Line(long nanos, Weight weight, String text, int from, int to, byte[] start, int length) {
        /** Shows RESP as words. */
        @Override
        public String toString() {
            String time = String.format(Locale.ROOT, "%10.3f ms  ", nanos / 1e6);
            if (weight != Weight.BYTES) {
                return time + text;
            }
            String words = new String(start, ISO_8859_1)
                    .replaceAll("\\$\\d+\r\n", "")
                    .replace("\r\n", " ")
                    .replaceAll("\\p{Cntrl}", "?")
                    .replaceAll("(.)\\1{20,}", "$1$1$1...");
            return time + from + " > " + to + "  " + words
                    + (length > start.length ? "... (" + length + " bytes)" : "");
        }
    }

    private final Scheduler scheduler;
    private final List<Line> lines = new ArrayList<>();

    Trace(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    /** An accident, an order to the proxy, or a line of its log. */
    public void event(String text) {
        lines.add(new Line(scheduler.nanos(), Weight.EVENT, text, 0, 0, null, 0));
    }

    public void note(String text) {
        lines.add(new Line(scheduler.nanos(), Weight.DETAIL, text, 0, 0, null, 0));
    }

    void bytes(int from, int to, byte[] bytes) {
        byte[] start = bytes.length > KEPT_BYTES ? Arrays.copyOf(bytes, KEPT_BYTES) : bytes;
        lines.add(new Line(scheduler.nanos(), Weight.BYTES, "", from, to, start, bytes.length));
    }

    public List<Line> lines() {
        return lines;
    }
}
