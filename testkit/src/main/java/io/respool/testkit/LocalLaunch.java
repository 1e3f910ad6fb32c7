package io.respool.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** A server as a child process, which ends with this JVM at the latest. */
final class LocalLaunch implements Launch {
    static final String BINARY_VARIABLE = "REDIS_SERVER";

    private static final Set<Process> RUNNING = ConcurrentHashMap.newKeySet();
    private static final Map<String, String> VERSION_LINES = new ConcurrentHashMap<>();

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> RUNNING.forEach(Process::destroyForcibly)));
    }

    private final Process process;
    private final Path log;

    LocalLaunch(Path directory, List<String> arguments) {
        List<String> command = new ArrayList<>(List.of(binary()));
        command.addAll(arguments);
        log = directory.resolve("server.log");
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile());
        process = Io.get(builder::start);
        RUNNING.add(process);
    }

    static String binary() {
        String named = System.getenv().getOrDefault(BINARY_VARIABLE, "");
        if (!named.isEmpty()) {
            return named;
        }
        String[] folders = System.getenv().getOrDefault("PATH", "").split(File.pathSeparator, -1);
        return Stream.of("redis-server", "valkey-server")
                .flatMap(name -> Arrays.stream(folders).map(folder -> Path.of(folder, name)))
                .filter(Files::isExecutable)
                .findFirst()
                .orElseThrow(() -> new IllegalStateException(
                        "no redis-server or valkey-server on PATH; run bin/test, or set " + BINARY_VARIABLE))
                .toString();
    }

    /** Whether the binary is a Redis 6, which stops at options that came later. */
    static boolean isVersion6() {
        return VERSION_LINES
                .computeIfAbsent(binary(), binary -> output(binary, "--version"))
                .contains(" v=6.");
    }

    private static String output(String... command) {
        return Io.get(() -> {
            Process run = new ProcessBuilder(command).redirectErrorStream(true).start();
            String output = new String(run.getInputStream().readAllBytes(), ISO_8859_1);
            if (run.waitFor() != 0) {
                throw new IllegalStateException(String.join(" ", command) + " failed: " + output);
            }
            return output;
        });
    }

    long pid() {
        return process.pid();
    }

    void signal(String name) {
        output("sh", "-c", "kill -" + name + " " + pid());
    }

    @Override
    public boolean isAlive() {
        return process.isAlive();
    }

    @Override
    public String log() {
        return Io.get(() -> Files.readString(log, ISO_8859_1));
    }

    @Override
    public void kill() {
        Io.run(() -> process.destroyForcibly().waitFor());
        RUNNING.remove(process);
    }
}
