package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.config.ConfigException;
import io.respool.proxy.Proxy;
import io.respool.system.Crowd;
import io.respool.system.faults.Front;
import io.respool.testkit.RedisServer;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The steps of "Moving to a new Redis" in docs/operations.md, with two proxies under load. */
class MoveTest {
    @AutoClose
    private final RedisServer old = RedisServer.startLocal("--repl-diskless-sync-delay", "0");

    @AutoClose
    private final RedisServer next = RedisServer.startLocal();

    private void reload(Proxy proxy) {
        proxy.reload(proxy.settings().with("upstream", next.url()));
    }

    private void replicate() {
        next.admin().ok("REPLICAOF", "127.0.0.1", old.port());
        eventually(
                () -> assertThat(old.admin().info("replication").get("slave0")).contains("state=online"));
    }

    @Test
    void theDocumentedStepsLoseNoWriteAndFailNoRequest() {
        AtomicInteger turn = new AtomicInteger();
        try (Front one = Front.start(old.url());
                Front two = Front.start(old.url());
                Crowd load = Crowd.counting(8, () -> (turn.getAndIncrement() % 2 == 0 ? one : two).connect())) {
            List<Proxy> proxies = List.of(one.proxy(), two.proxy());
            replicate();
            load.awaitRounds(20);

            proxies.forEach(proxy -> proxy.pause().join());
            old.admin().ok("FAILOVER", "TO", "127.0.0.1", next.port());
            eventually(() -> assertThat(next.admin().info("replication")).containsEntry("role", "master"));
            proxies.forEach(this::reload);
            proxies.forEach(Proxy::resume);

            // Each client checks that every count is one more than its last.
            load.awaitRounds(20);
            old.kill();
            load.awaitRounds(20);
        }
    }

    @Test
    void aPlainReloadOntoAPromotedCopyIsRefused() {
        try (Front front = Front.start(old.url());
                Crowd load = Crowd.counting(2, front::connect)) {
            replicate();
            next.admin().ok("REPLICAOF", "NO", "ONE");
            load.awaitRounds(20);

            assertThatThrownBy(() -> reload(front.proxy()))
                    .isInstanceOf(ConfigException.class)
                    .hasMessageContainingAll("upstream", "pause", "FAILOVER");
            load.awaitRounds(20);
        }
    }
}
