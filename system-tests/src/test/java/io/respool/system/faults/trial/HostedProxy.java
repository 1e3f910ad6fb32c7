package io.respool.system.faults.trial;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.util.LeakPresenceDetector;
import io.respool.config.Settings;
import io.respool.proxy.TestedProxy;
import io.respool.system.faults.Footprint;
import io.respool.testkit.Io;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * A proxy in a JVM of its own, with the flags that ship, which takes orders line by line.
 */
public final class HostedProxy implements AutoCloseable {
    private final Path log = Io.get(() -> Files.createTempFile("respool", ".log"));
    private final Process process;
    private final PrintStream orders;
    private int port;

    /** A line of output that was no answer. The JVM writes one before it exits for lack of memory. */
    private String unasked = "";

    /** Settings are written {@code name=value}. */
    HostedProxy(int memoryMb, List<String> settings) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "@" + Path.of("..", "conf", "jvm.options"),
                "-XX:MaxRAM=" + memoryMb + "m",
                "-XX:TieredStopAtLevel=1",
                "-ea:io.respool...",
                "-Dio.netty.customResourceLeakDetector=" + LeakPresenceDetector.class.getName(),
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-Dorg.slf4j.simpleLogger.showThreadName=false",
                "-cp",
                System.getProperty("java.class.path"),
                HostedProxy.class.getName()));
        command.addAll(settings);
        process = Io.get(new ProcessBuilder(command).redirectError(log.toFile())::start);
        orders = new PrintStream(process.getOutputStream(), true, UTF_8);
    }

    /** Serves until its input ends, and then fails by its exit code if a buffer has leaked. */
    public static void main(String[] settings) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        try (TestedProxy proxy =
                TestedProxy.start(with(Settings.defaults().with("listen", "127.0.0.1:0"), List.of(settings)))) {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                List<String> words = List.of(line.split(" ", -1));
                System.out.println("= " + obey(proxy, words.get(0), words.subList(1, words.size())));
            }
        }
        LeakPresenceDetector.check();
    }

    private static Object obey(TestedProxy proxy, String order, List<String> arguments) {
        return switch (order) {
            case "port" ->
                proxy.awaitReady(Duration.ofSeconds(40))
                        ? proxy.addresses().get(0).port()
                        : "not ready";
            case "pause" ->
                proxy.pause()
                        .thenApply(quiet -> true)
                        .completeOnTimeout(false, 500, TimeUnit.MILLISECONDS)
                        .join();
            case "resume" -> {
                proxy.resume();
                yield "";
            }
            case "reload" -> {
                proxy.reload(with(proxy.settings(), arguments));
                yield "";
            }
            case "peak" -> proxy.snapshot().upstream().peak();
            case "leftovers" ->
                String.join("; ", proxy.leftovers(Duration.ofSeconds(Long.parseLong(arguments.get(0)))));
            default -> throw new IllegalArgumentException(order);
        };
    }

    private static Settings with(Settings base, List<String> settings) {
        Settings result = base;
        for (String setting : settings) {
            String[] parts = setting.split("=", 2);
            result = result.with(parts[0], parts[1]);
        }
        return result;
    }

    private synchronized String order(String line) {
        orders.println(line);
        String answer = CompletableFuture.supplyAsync(
                        () -> Io.get(process.inputReader(UTF_8)::readLine), task -> new Thread(task).start())
                .completeOnTimeout("nothing for a minute", 1, TimeUnit.MINUTES)
                .join();
        if (answer == null || !answer.startsWith("= ")) {
            unasked += answer;
            throw new IllegalStateException("to '" + line + "' the proxy's process answered: " + answer);
        }
        return answer.substring(2);
    }

    /** Waits until the proxy is ready, the first time. */
    synchronized int port() {
        if (port == 0) {
            port = Integer.parseInt(order("port"));
        }
        return port;
    }

    /** Says whether all that was in flight finished within half a second. */
    boolean pause() {
        return Boolean.parseBoolean(order("pause"));
    }

    void resume() {
        order("resume");
    }

    void reload(List<String> settings) {
        order("reload " + String.join(" ", settings));
    }

    /** The most connections that it ever had to Redis. Every event loop takes a turn before this returns. */
    int peakConnections() {
        return Integer.parseInt(order("peak"));
    }

    /** Puts its clock forward, and gives what then keeps it from rest; empty if nothing does. */
    public String leftovers(int patienceSeconds) {
        return order("leftovers " + patienceSeconds);
    }

    long peakResidentMb() {
        return new Footprint(process.toHandle()).peakResidentMb();
    }

    boolean isAlive() {
        return process.isAlive();
    }

    /** Has the proxy stop, and says whether it did so cleanly. */
    boolean stop() {
        orders.close();
        return Io.get(() -> process.waitFor(1, TimeUnit.MINUTES)) && process.exitValue() == 0;
    }

    List<String> log() {
        return Io.get(() -> Files.readAllLines(log));
    }

    /** The exit code of a process that has ended, and what it wrote about running out of memory. */
    synchronized String lastWords() {
        Stream<String> output =
                Stream.concat(Stream.of(unasked), process.inputReader(UTF_8).lines());
        return "exit code " + process.exitValue() + " "
                + Stream.concat(output, log().stream())
                        .filter(line -> line.contains("OutOfMemory"))
                        .findFirst()
                        .orElse("");
    }

    public void kill() {
        process.toHandle().destroyForcibly();
        Io.run(process::waitFor);
    }

    @Override
    public void close() {
        kill();
        Io.run(() -> Files.delete(log));
    }
}
