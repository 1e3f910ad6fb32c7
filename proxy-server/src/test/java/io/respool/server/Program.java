package io.respool.server;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.respool.testkit.Io;
import io.respool.testkit.RespClient;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A child process, most often the packaged respool, with both of its output streams in one file. */
public final class Program implements AutoCloseable {
    public static final Path ROOT = Path.of("").toAbsolutePath().getParent();
    public static final Path JAR = ROOT.resolve("proxy-server/target/respool.jar");
    public static final String JAVA = System.getProperty("java.home") + "/bin/java";
    public static final String FREE_PORTS = "--listen 127.0.0.1:0 --admin 127.0.0.1:0";

    private final Path log = Io.get(() -> Files.createTempFile("respool", ".log"));
    private final Process process;

    public Program(Map<String, String> environment, List<String> command) {
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(log.getParent().toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile());
        // The JVM announces the JAVA_ options on standard error, which these tests read.
        builder.environment().keySet().removeIf(name -> name.matches("RESPOOL_.*|.*JAVA.*_OPTIONS"));
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment().putAll(environment);
        process = Io.get(builder::start);
    }

    /** Runs the command, and then the flags, which are split at their spaces. */
    public static Program start(Map<String, String> environment, List<String> command, String flags) {
        List<String> all = new ArrayList<>(command);
        all.addAll(flags.isEmpty() ? List.of() : List.of(flags.split(" ")));
        return new Program(environment, all);
    }

    public static Program jar(String flags) {
        return start(Map.of(), List.of(JAVA, "-XX:TieredStopAtLevel=1", "-jar", JAR.toString()), flags);
    }

    /** Runs a tool to its end, requires exit code 0, and returns its output. */
    public static String succeed(Object... command) {
        try (Program tool = new Program(
                Map.of(), List.of(command).stream().map(String::valueOf).toList())) {
            assertThat(tool.exitCode()).as(tool::output).isZero();
            return tool.output();
        }
    }

    public static void eventually(Callable<Boolean> condition) {
        await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(50))
                .atMost(Duration.ofSeconds(90))
                .ignoreExceptionsInstanceOf(RuntimeException.class)
                .until(condition);
    }

    public String output() {
        return Io.get(() -> Files.readString(log));
    }

    /** Waits for output that matches, and returns the match. */
    public Matcher awaitOutput(String regex) {
        Pattern pattern = Pattern.compile(regex);
        eventually(() -> !process.isAlive() || pattern.matcher(output()).find());
        Matcher matcher = pattern.matcher(output());
        assertThat(matcher.find()).as("%s in %s", regex, output()).isTrue();
        return matcher;
    }

    public int admin() {
        return Integer.parseInt(awaitOutput("admin on \\S+:(\\d+),").group(1));
    }

    public RespClient connect() {
        return RespClient.connect(
                Integer.parseInt(awaitOutput("clients on \\S+:(\\d+),").group(1)));
    }

    public Program awaitReady() {
        int port = admin();
        eventually(() -> Http.get(port, "/readyz").status() == 200);
        return this;
    }

    public long stat(String jsonPointer) {
        return Http.get(admin(), "/stats").json().requiredAt(jsonPointer).asLong();
    }

    public ProcessHandle handle() {
        return process.toHandle();
    }

    public void signal(String name) {
        succeed("sh", "-c", "kill -" + name + " " + process.pid());
    }

    public int exitCode() {
        assertThat(Io.get(() -> process.waitFor(90, SECONDS))).as(this::output).isTrue();
        return process.exitValue();
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
        if (Files.exists(log)) {
            // The test's own log is checked for internal errors, and kept if it fails.
            System.err.print(output());
            Io.run(() -> Files.delete(log));
        }
    }
}
