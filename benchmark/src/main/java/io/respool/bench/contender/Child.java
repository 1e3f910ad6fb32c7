package io.respool.bench.contender;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.respool.bench.measure.RunFailure;
import io.respool.testkit.Io;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A program other than Redis that the benchmark runs, with its output in a file. */
public final class Child implements AutoCloseable {
    private final Path log;
    private final Process process;

    public Child(List<String> command, Path folder) {
        log = Io.get(() -> Files.createTempFile(folder, "output", ".log"));
        process = Io.get(new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile())::start);
    }

    /** Runs a short command to its end. */
    public static List<String> output(List<String> command, Path folder) {
        try (Child child = new Child(command, folder)) {
            return child.finish(Duration.ofMinutes(1));
        }
    }

    public long pid() {
        return process.pid();
    }

    /** Waits that long at most, and says whether the program has ended. */
    public boolean endsWithin(Duration time) {
        return Io.get(() -> process.waitFor(time.toNanos(), TimeUnit.NANOSECONDS));
    }

    /** Waits for the program to succeed, and returns its output. */
    public List<String> finish(Duration limit) {
        if (!endsWithin(limit)) {
            throw new RunFailure("did not finish in " + limit.toSeconds() + " s");
        }
        if (process.exitValue() != 0) {
            throw failure();
        }
        return lines();
    }

    /** The failure of a program that has ended, in its own last words. */
    public RunFailure failure() {
        List<String> lines = lines();
        String last = String.join(" ", lines.subList(Math.max(0, lines.size() - 2), lines.size()));
        return new RunFailure("exit " + process.exitValue() + ": " + last);
    }

    private List<String> lines() {
        return Io.get(() -> Files.readAllLines(log, ISO_8859_1));
    }

    @Override
    public void close() {
        Io.run(() -> process.destroyForcibly().waitFor());
    }
}
