package io.respool.system.faults.soak;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.respool.stats.Snapshot;
import io.respool.system.faults.Footprint;
import io.respool.testkit.Io;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.UncheckedIOException;
import java.net.URI;
import java.time.Duration;
import org.awaitility.Awaitility;

/** The proxy as it ships, run by bin/respool with its defaults, before a private Redis with room for its budget. */
final class Deployment implements AutoCloseable {
    static final int BUDGET = 8;

    private static final ObjectMapper JSON = new ObjectMapper();

    private final RedisServer redis = RedisServer.startLocal();
    private final int port = RedisServer.freePort();
    private final String admin = "127.0.0.1:" + RedisServer.freePort();
    private final Process process;

    Deployment() {
        redis.leaveRoomFor(BUDGET);
        ProcessBuilder builder = new ProcessBuilder(
                "bin/respool", "--upstream", redis.url(), "--listen", "127.0.0.1:" + port, "--admin", admin);
        builder.environment().put("RESPOOL_BUDGET", "" + BUDGET);
        process = Io.get(builder.inheritIO()::start);
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        awaitReady();
    }

    void awaitReady() {
        Awaitility.await()
                .atMost(Duration.ofMinutes(5))
                .failFast("bin/respool ended", () -> !process.isAlive())
                .ignoreException(UncheckedIOException.class)
                .until(() -> stats().ready());
    }

    RedisServer redis() {
        return redis;
    }

    int port() {
        return port;
    }

    RespClient connect() {
        return RespClient.connect(port);
    }

    Snapshot stats() {
        return Io.get(() -> {
            try (var body = URI.create("http://" + admin + "/stats").toURL().openStream()) {
                return JSON.readValue(body, Snapshot.class);
            }
        });
    }

    Footprint footprint() {
        return new Footprint(process.toHandle());
    }

    @Override
    public void close() {
        try (redis) {
            Io.run(() -> process.destroyForcibly().waitFor());
        }
    }
}
