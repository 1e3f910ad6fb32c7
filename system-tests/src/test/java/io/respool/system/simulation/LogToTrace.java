package io.respool.system.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.respool.system.simulation.world.Trace;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;

/** While it is open, what is logged goes into the trace. */
final class LogToTrace implements AutoCloseable {
    private final PrintStream original = System.err;
    private final StringBuilder all = new StringBuilder();

    LogToTrace(Trace trace) {
        ByteArrayOutputStream lines = new ByteArrayOutputStream() {
            @Override
            public synchronized void flush() {
                String text = toString(UTF_8);
                if (text.endsWith("\n")) {
                    reset();
                    all.append(text);
                    text.lines()
                            .filter(line -> !line.startsWith("\tat ") || line.contains("io.respool"))
                            .forEach(line -> trace.event("log: " + line.replaceFirst("^\\[main] (\\w+) \\S+ -", "$1")));
                }
            }
        };
        System.setErr(new PrintStream(lines, true, UTF_8));
    }

    String text() {
        return all.toString();
    }

    @Override
    public void close() {
        System.setErr(original);
    }
}
