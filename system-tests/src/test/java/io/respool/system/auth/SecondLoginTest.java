package io.respool.system.auth;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** The control connection logs in again on its link when the proxy's password changes. */
class SecondLoginTest {
    @Test
    void clientsAreServedAfterAPasswordChangeWhileAWorkerWaits() {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER own on >old >new ~* &* +@all", "ACL SETUSER some on >pw ~* +@all");
        try (Rig rig = Rig.before(redis, "upstream=" + redis.url("own", "old"))) {
            RespClient consumer = rig.connect().send("BLPOP", "jobs", 0);
            rig.awaitBlocked(1);
            Rig.eventually(() -> assertThat(redis.calls("type")).isPositive());
            long listings = redis.calls("command");

            rig.reload("upstream=" + redis.url("own", "new"));
            Rig.eventually(() -> assertThat(redis.calls("command")).isGreaterThan(listings));

            assertThat(rig.connect("AUTH some pw").ok("RPUSH", "jobs", "job").integer())
                    .isEqualTo(1);
            assertThat(consumer.read().texts()).containsExactly("jobs", "job");
        }
    }
}
