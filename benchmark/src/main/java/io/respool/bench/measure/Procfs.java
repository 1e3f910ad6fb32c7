package io.respool.bench.measure;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** What Linux says about processes. */
public final class Procfs {
    private Procfs() {}

    /** The value on the line of a file under /proc that starts with a label. */
    public static String field(String file, String label) {
        try {
            return Files.readAllLines(Path.of("/proc", file)).stream()
                    .filter(line -> line.startsWith(label))
                    .map(line -> line.substring(label.length()).strip())
                    .findFirst()
                    .orElseThrow(() -> new IOException("/proc/" + file + " has no " + label));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The number that a {@link #field} starts with. */
    public static long number(String file, String label) {
        return Long.parseLong(field(file, label).split("\\s", 2)[0]);
    }

    record ThreadTime(String name, long nanos) {}

    /** The CPU time, user and kernel, that each thread of some processes has had. */
    record CpuTime(Map<Path, ThreadTime> threads) {
        static CpuTime of(List<Long> pids) {
            Map<Path, ThreadTime> threads = new HashMap<>();
            for (long pid : pids) {
                try (DirectoryStream<Path> tasks = Files.newDirectoryStream(Path.of("/proc/" + pid + "/task"))) {
                    tasks.forEach(task -> read(task, threads));
                } catch (IOException e) {
                    throw new RunFailure("process " + pid + " has ended", e);
                }
            }
            return new CpuTime(threads);
        }

        private static void read(Path task, Map<Path, ThreadTime> into) {
            try {
                String name = Files.readString(task.resolve("comm")).strip();
                String nanos = Files.readString(task.resolve("schedstat")).split(" ", 2)[0];
                into.put(task, new ThreadTime(name, Long.parseLong(nanos)));
            } catch (IOException threadEnded) {
                into.remove(task);
            }
        }

        /** Subtracts thread by thread: a JVM retires idle threads, which would take their whole time out of a sum. */
        long nanosSince(CpuTime before, Predicate<String> named) {
            long total = 0;
            for (Map.Entry<Path, ThreadTime> thread : threads.entrySet()) {
                ThreadTime earlier = before.threads.get(thread.getKey());
                if (named.test(thread.getValue().name())) {
                    total += thread.getValue().nanos() - (earlier == null ? 0 : earlier.nanos());
                }
            }
            return total;
        }
    }
}
