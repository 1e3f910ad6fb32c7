package io.respool.system.blocking;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.Rig;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.Test;

/** Consumers that block on Redis itself, since the proxy's own user cannot have their keys reported. */
class RealBlockTest {
    private static Rig start() {
        RedisServer redis = RedisServer.start();
        redis.admin().ok("ACL", "SETUSER", "proxy", "on", ">p", "~*", "&*", "+@all", "-type");
        return Rig.before(redis, "upstream=" + redis.url("proxy", "p"));
    }

    private static void awaitBlockedOnRedis(Rig rig, int count) {
        eventually(() -> assertThat(rig.redis().stat("blocked_clients")).isEqualTo(count));
    }

    @Test
    void aNewcomerIsToldOfTheWrongType() {
        try (Rig rig = start()) {
            RespClient consumer = rig.connect();
            RespClient newcomer = rig.connect("PING");
            consumer.send("BLPOP", "jobs", 0);
            awaitBlockedOnRedis(rig, 1);

            newcomer.ok("SET", "jobs", "text");

            assertThat(newcomer.call("BLPOP", "jobs", 0.01).raw())
                    .isEqualTo(rig.admin().call("BLPOP", "jobs", 0.01).raw());
        }
    }

    @Test
    void aMoveFailsForItsDestinationThoughTheNextConsumerTakesTheJob() {
        try (Rig rig = start()) {
            RespClient mover = rig.connect("SET done text");
            mover.send("BLMOVE", "jobs", "done", "LEFT", "LEFT", 0);
            awaitBlockedOnRedis(rig, 1);
            RespClient next = rig.connect();
            next.send("BLPOP", "jobs", 0);
            rig.awaitBlocked(2);

            rig.connect("RPUSH jobs one");

            assertThat(next.read().texts()).containsExactly("jobs", "one");
            assertThat(mover.read().raw()).startsWith("-WRONGTYPE");
        }
    }
}
