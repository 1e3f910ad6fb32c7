package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.config.ConfigException;
import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The client ports, and a second proxy that takes them over from the first. */
class RestartTest {
    private static final Duration LIMIT = Duration.ofSeconds(20);

    @AutoClose
    private final RedisServer redis = RedisServer.startLocal();

    private final int port = RedisServer.freePort();

    private TestedProxy start(String... settings) {
        Settings all = Rig.settings(
                redis.url(),
                Stream.concat(Stream.of("listen=127.0.0.1:" + port), Stream.of(settings))
                        .toArray(String[]::new));
        TestedProxy proxy = TestedProxy.start(all);
        assertThat(proxy.awaitReady(LIMIT)).isTrue();
        return proxy;
    }

    @Test
    void aPortIsSharedOnlyWhenAsked() {
        try (Proxy first = start()) {
            assertThatThrownBy(() -> start("reuse-port=true"))
                    .isInstanceOf(ConfigException.class)
                    .hasMessageContaining("in use");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"epoll", "nio"})
    void clientsThatHaveConnectedAreAnsweredThoughTheySendOnlyAfterTheDrainBegan(String transport) {
        try (Proxy old = start("reuse-port=true", "transport=" + transport);
                Proxy next = start("reuse-port=true", "transport=" + transport)) {
            List<RespClient> clients =
                    Stream.generate(() -> RespClient.connect(port)).limit(40).toList();
            CompletableFuture<Void> stopped = old.drain();
            clients.forEach(client -> client.send("INCR", "n"));
            for (RespClient client : clients) {
                assertThat(client.read().integer()).isPositive();
                client.close();
            }
            assertThat(stopped).succeedsWithin(LIMIT);

            assertThat(old.snapshot().clients().accepted()).isPositive();
            try (RespClient client = RespClient.connect(port)) {
                assertThat(client.ok("GET", "n").text()).isEqualTo("40");
            }
        }
    }

    @Test
    void duringTheDrainDelayItIsUnreadyButStillAcceptsAndServes() {
        try (TestedProxy proxy = start("drain-delay=1h")) {
            proxy.drain();

            assertThat(proxy.isReady()).isFalse();
            try (RespClient client = RespClient.connect(port)) {
                client.ok("INCR", "n");
                assertThat(client.call("BLPOP", "none", "0.3").isNull()).isTrue();
                client.ok("INCR", "n");
            }
            assertThat(proxy.snapshot().state()).isEqualTo("draining");
            proxy.closeAmidWork();
        }
    }

    @Test
    void aDrainClosesClientsOverTime() {
        try (Proxy proxy = start()) {
            List<RespClient> clients =
                    Stream.generate(() -> RespClient.connect(port)).limit(100).toList();
            clients.forEach(client -> client.ok("PING"));
            long start = System.nanoTime();

            assertThat(proxy.drain()).succeedsWithin(LIMIT);

            // A hundred clients are given a second, and the last is not due before most of it has passed.
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofMillis(900));
            clients.forEach(RespClient::expectClosed);
            clients.forEach(RespClient::close);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"epoll", "nio"})
    void aUnixSocketHasItsModeAndPassesToTheNextProxyWithNoRefusal(String transport, @TempDir Path folder)
            throws IOException {
        Path socket = folder.resolve("redis.sock");
        String[] settings = {"listen=unix:" + socket, "socket-mode=0660", "reuse-port=true", "transport=" + transport};
        try (Proxy old = start(settings)) {
            assertThat(Files.getPosixFilePermissions(socket)).isEqualTo(PosixFilePermissions.fromString("rw-rw----"));
            List<Proxy> next = new ArrayList<>();
            try (Crowd visitors = Crowd.repeat(2, index -> () -> {
                try (RespClient client = RespClient.connectUnix(socket)) {
                    client.ok("INCR", "n");
                }
            })) {
                visitors.awaitRounds(5);
                next.add(start(settings));
                assertThat(old.drain()).succeedsWithin(LIMIT);
                visitors.awaitRounds(5);
            } finally {
                next.forEach(Proxy::close);
            }
        }
        assertThat(folder).isEmptyDirectory();
    }

    @ParameterizedTest
    @ValueSource(strings = {"epoll", "nio"})
    void theKernelIsToldToProbeASilentClient(String transport) throws IOException {
        try (Proxy proxy = start("tcp-keepalive=60s", "transport=" + transport);
                Socket client = new Socket(InetAddress.getLoopbackAddress(), port)) {
            client.getOutputStream().write("PING\r\n".getBytes(US_ASCII));
            assertThat(client.getInputStream().read()).isEqualTo('+');
            String row = ".*:%04X \\w+:%04X 01 \\S+ 02:(\\w+) .*".formatted(port, client.getLocalPort());
            // Timer 02 is keepalive, in hundredths of a second. The kernel's own period is two hours.
            eventually(() -> assertThat(
                            (Files.readString(Path.of("/proc/net/tcp")) + Files.readString(Path.of("/proc/net/tcp6")))
                                    .lines()
                                    .filter(line -> line.matches(row))
                                    .map(line -> Long.parseLong(line.replaceFirst(row, "$1"), 16)))
                    .singleElement()
                    .matches(left -> left <= 6000));
        }
    }
}
