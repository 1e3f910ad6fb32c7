package io.respool.system;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.util.LeakPresenceDetector;
import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;

/**
 * Like {@link Rig}, but the proxy has a JVM of its own, so that 10,000 clients cost this one 10,000 descriptors and
 * not twice that. The child checks its gauges and buffers when its input ends, and fails by its exit code.
 */
public final class ChildProxy implements AutoCloseable {
    private final RedisServer redis = RedisServer.start();
    private final Queue<RespClient> clients = new ConcurrentLinkedQueue<>();
    private final Path log = Io.get(() -> Files.createTempFile("respool", ".log"));
    private final Process process;
    private final int port;

    public ChildProxy(String... settings) {
        Settings parsed = Rig.settings(redis.url(), settings);
        redis.leaveRoomFor(parsed.get(Settings.BUDGET));
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Dio.netty.customResourceLeakDetector=" + LeakPresenceDetector.class.getName(),
                "-cp",
                System.getProperty("java.class.path"),
                ChildProxy.class.getName(),
                redis.url(),
                "workers=" + parsed.workers()));
        command.addAll(List.of(settings));
        process = Io.get(new ProcessBuilder(command).redirectError(log.toFile())::start);
        String line = Io.get(process.inputReader(UTF_8)::readLine);
        if (line == null) {
            redis.close();
            throw new AssertionError("the proxy's JVM ended at once: " + Io.get(() -> Files.readString(log)));
        }
        port = Integer.parseInt(line);
    }

    /** Takes the upstream URL and settings, prints the port, and serves until its input ends. */
    public static void main(String[] arguments) throws IOException {
        String[] settings = List.of(arguments).subList(1, arguments.length).toArray(String[]::new);
        try (Proxy proxy = TestedProxy.start(Rig.settings(arguments[0], settings))) {
            assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            System.out.println(proxy.addresses().get(0).port());
            System.in.readAllBytes();
            Rig.eventually(() -> Rig.assertIdle(proxy.snapshot()));
        }
        LeakPresenceDetector.check();
    }

    public RedisServer redis() {
        return redis;
    }

    public RespClient connect() {
        RespClient client = RespClient.connect(port);
        clients.add(client);
        return client;
    }

    @Override
    public void close() {
        try (redis) {
            clients.forEach(RespClient::close);
            Io.run(process.getOutputStream()::close);
            assertThat(Io.get(() -> process.waitFor(60, TimeUnit.SECONDS)))
                    .as("the proxy stopped")
                    .isTrue();
            assertThat(process.exitValue())
                    .as("the exit code of the proxy's own checks")
                    .isZero();
            assertThat(redis.stat("rejected_connections"))
                    .as("rejected_connections")
                    .isZero();
        } finally {
            process.destroyForcibly();
            System.err.print(Io.get(() -> Files.readString(log)));
            Io.run(() -> Files.delete(log));
        }
    }
}
