package io.respool.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.respool.testkit.FaultyLink.Direction;
import java.net.ConnectException;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class FaultyLinkTest {
    @AutoClose
    private final RedisServer redis = RedisServer.start();

    @AutoClose
    private final FaultyLink link = FaultyLink.to(redis.port());

    @AutoClose
    private final RespClient client = RespClient.connect(link.port());

    private LinkConnection connection;

    @BeforeEach
    void connect() {
        client.ok("PING");
        connection = link.connections().get(0);
    }

    @Test
    void relaysLargeValuesAndAHalfClose() {
        String value = "v".repeat(20 << 20);

        client.send("SET", "k", value).send("STRLEN", "k").shutdownOutput();

        assertThat(client.readUntilClosed()).isEqualTo("+OK\r\n:" + value.length() + "\r\n");
        assertThat(link.connections()).isEmpty();
    }

    @Test
    void cutsRepliesAtTheChosenByte() {
        connection.cutAfter(Direction.TO_CLIENT, 9);

        client.send("PING").send("PING");

        assertThat(client.readUntilClosed()).isEqualTo("+PONG\r\n+P");
        assertThat(redis.stat("connected_clients")).isEqualTo(1);
    }

    @Test
    void cutsRequestsAtTheChosenByte() {
        String incr = RespClient.encode("INCR", "n");
        connection.cutAfter(Direction.TO_SERVER, 3L * incr.length() - 1);

        client.sendRaw(incr.repeat(5)).readUntilClosed();

        assertThat(redis.admin().ok("GET", "n").text()).isEqualTo("2");
    }

    @Test
    void aSilencedConnectionHidesBytesAndCloses() {
        connection.silenceAfter(Direction.TO_CLIENT, 7);
        client.ok("PING");

        assertThat(client.send("INCR", "n").hasInput(Duration.ofMillis(200))).isFalse();
        client.close();
        try (RespClient next = RespClient.connect(link.port())) {
            assertThat(next.ok("EXISTS", "n").integer()).isZero();
            assertThat(link.peak()).isEqualTo(2);
            assertThat(link.livePeak()).isEqualTo(1);

            next.ok("CLIENT", "KILL", "SKIPME", "yes", "TYPE", "normal");
            await().until(() -> link.connections().size() == 1);
        }
    }

    @Test
    void delaysAndThrottlesWithoutReordering() {
        link.delay(Duration.ofMillis(50)).throttle(1 << 20);
        long start = System.nanoTime();

        client.send("SET", "k", "v".repeat(1 << 18));
        for (int i = 0; i < 100; i++) {
            client.send("INCR", "n");
        }

        assertThat(client.read(101).get(100).integer()).isEqualTo(100);
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofMillis(350));
    }

    @Test
    void refusesOrDropsNewConnectionsUntilRestored() {
        link.refuse();
        assertThatThrownBy(() -> RespClient.connect(link.port())).hasCauseInstanceOf(ConnectException.class);

        link.restore();
        link.acceptAndDrop();
        try (RespClient dropped = RespClient.connect(link.port())) {
            dropped.expectClosed();
        }

        link.restore();
        try (RespClient served = RespClient.connect(link.port())) {
            served.ok("PING");
        }
        client.ok("PING");
        assertThat(link.accepted()).isEqualTo(3);
    }

    @Test
    void passesOnTheServersDeath() {
        redis.kill();

        client.expectClosed();
        try (RespClient next = RespClient.connect(link.port())) {
            next.expectClosed();
        }
    }
}
