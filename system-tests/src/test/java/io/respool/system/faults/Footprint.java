package io.respool.system.faults;

import io.respool.testkit.Io;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** What a process costs, as Linux reports it. */
public record Footprint(ProcessHandle process) {
    public long residentMb() {
        return megabytes("VmRSS:");
    }

    public long peakResidentMb() {
        return megabytes("VmHWM:");
    }

    public long descriptors() {
        return file("fd").toFile().list().length;
    }

    public Duration cpu() {
        return process.info().totalCpuDuration().orElseThrow();
    }

    private long megabytes(String field) {
        String line = Io.get(() -> Files.readAllLines(file("status"))).stream()
                .filter(candidate -> candidate.startsWith(field))
                .findFirst()
                .orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", "")) / 1024;
    }

    private Path file(String name) {
        return Path.of("/proc", "" + process.pid(), name);
    }
}
