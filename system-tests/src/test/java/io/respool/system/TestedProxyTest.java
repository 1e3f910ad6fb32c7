package io.respool.system;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.proxy.LogCheck;
import io.respool.proxy.TestedProxy;
import io.respool.stats.Health;
import io.respool.system.faults.LogTap;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The checks that end every other test can fail. */
@Tag(LogCheck.PROVOKES)
class TestedProxyTest {
    @AutoClose
    private final RedisServer redis = RedisServer.start();

    private final TestedProxy proxy = TestedProxy.start(Rig.settings(redis.url()));

    @BeforeEach
    void awaitReady() {
        assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
    }

    @Test
    void anExceptionOnALoopIsCountedShownForAWhileAndFailsTheTest() {
        try (LogTap log = new LogTap()) {
            proxy.onHomeLoop(() -> {
                throw new AssertionError("planted");
            });
            eventually(() -> assertThat(LogCheck.unhandled(log.text())).hasSize(1));
        }
        assertThat(proxy.snapshot().internalErrors()).isEqualTo(1);
        assertThat(proxy.health().has(Health.Reason.INTERNAL_ERROR)).isTrue();
        assertThat(proxy.isReady()).isTrue();

        proxy.skip(Duration.ofMinutes(6));

        assertThat(proxy.health().has(Health.Reason.INTERNAL_ERROR)).isFalse();
        assertThatThrownBy(proxy::close).hasMessageContaining("1 internal errors");
    }

    @Test
    void whatAClientHoldsIsLeftOverUntilItLeavesAndTimePasses() {
        try (proxy) {
            try (RespClient client = RespClient.connect(proxy.addresses().get(0).port())) {
                client.ok("SUBSCRIBE", "channel");
                assertThat(proxy.leftovers(Duration.ZERO))
                        .anyMatch(left -> left.startsWith("Roster.byId"))
                        .anyMatch(left -> left.contains("pubsub=1"));
            }
            assertThat(proxy.leftovers()).isEmpty();
            assertThat(proxy.snapshot().uptimeSeconds()).isGreaterThan(3600);
        }
    }
}
