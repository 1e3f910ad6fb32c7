package io.respool.system.simulation.world;

import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import java.io.EOFException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A real Redis process with lockstep.c preloaded, which runs only during {@link #step}. */
final class LockStepProcess {
    /** Redis's clock at the start of a run, in microseconds since 1970. */
    private static final long EPOCH_MICROS = 1_900_000_000_000_000L;

    private static final Path LIBRARY = compile();

    /**
     * What it waits for.
     *
     * @param waitMillis until its next timer; negative for none
     * @param computing whether it is in the middle of a script, and so takes no input until then
     * @param toldServers whether it has sent something to another server
     */
    record Report(int waitMillis, boolean computing, boolean toldServers) {}

    private final Process process;
    private final ByteBuffer message = ByteBuffer.allocate(8).order(ByteOrder.nativeOrder());

    /** Call {@link #awaitReport} next. Several may start side by side until then. */
    LockStepProcess(Path sockets, Path folder, int port, long nanos, List<String> arguments) {
        List<String> command = new ArrayList<>(List.of(RedisServer.binary()));
        command.addAll(arguments);
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectError(
                        ProcessBuilder.Redirect.appendTo(folder.resolve("log").toFile()));
        builder.environment()
                .putAll(Map.of(
                        "LD_PRELOAD",
                        LIBRARY.toString(),
                        "LOCKSTEP_SOCKETS",
                        sockets.toString(),
                        "LOCKSTEP_PORT",
                        "" + port,
                        "LOCKSTEP_MICROS",
                        "" + micros(nanos)));
        process = Io.get(builder::start);
    }

    private static Path compile() {
        return Io.get(() -> {
            Path library = Files.createTempFile("lockstep", ".so");
            library.toFile().deleteOnExit();
            Process compiler = new ProcessBuilder(
                            "cc", "-shared", "-fPIC", "-O1", "-Wall", "-o", library.toString(), "-xc", "-", "-ldl")
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            try (InputStream source = LockStepProcess.class.getResourceAsStream("lockstep.c");
                    var input = compiler.getOutputStream()) {
                source.transferTo(input);
            }
            if (compiler.waitFor() != 0) {
                throw new IllegalStateException("cc could not compile lockstep.c, which needs Linux and glibc");
            }
            return library;
        });
    }

    static long micros(long nanos) {
        return EPOCH_MICROS + nanos / Scheduler.MICROSECOND;
    }

    /** Lets it run, at that time, until it has nothing more to do. */
    Report step(long nanos) {
        Io.run(() -> {
            process.getOutputStream().write(message.putLong(0, micros(nanos)).array());
            process.getOutputStream().flush();
        });
        return awaitReport();
    }

    Report awaitReport() {
        return Io.get(() -> {
            if (process.getInputStream().readNBytes(message.array(), 0, 8) < 8) {
                throw new EOFException("Redis has exited");
            }
            return new Report(message.getInt(0), message.get(4) != 0, message.get(5) != 0);
        });
    }

    void kill() {
        process.destroyForcibly();
        Io.run(process::waitFor);
    }
}
