package io.respool.system;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.system.faults.Front;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** A database number in the upstream URL. */
class StartDatabaseTest {
    @AutoClose
    private final RedisServer redis = RedisServer.start();

    private String keyspace() {
        return String.join(" ", redis.admin().info("keyspace").keySet());
    }

    @Test
    void clientsStartThereMayLeaveAndReturnOnReset() {
        try (Front front = Front.start(redis.url() + "/5")) {
            RespClient client = front.connect("SET k five");
            assertThat(keyspace()).isEqualTo("db5");
            assertThat(client.ok("CLIENT", "INFO").text()).contains(" db=5 ");

            client.ok("SELECT", 0);
            assertThat(client.call("GET", "k").isNull()).isTrue();
            client.ok("RESET");
            assertThat(client.ok("GET", "k").text()).isEqualTo("five");
        }
    }

    @Test
    void watchesAndBlockingPopsAreThereToo() {
        try (Front front = Front.start(redis.url() + "/5")) {
            RespClient watcher = front.connect("WATCH w");
            RespClient waiter = front.connect().send("BLPOP", "q", 0);
            front.awaitBlocked(1);

            redis.admin().pipeline("RPUSH q zero", "SELECT 5", "SET w changed", "RPUSH q five");

            assertThat(waiter.read().texts()).containsExactly("q", "five");
            assertThat(watcher.pipeline("MULTI", "INCR n", "EXEC").get(2).isNull())
                    .isTrue();
        }
    }

    @Test
    void aUserWhoMayNotSelectStartsThereAndStays() {
        redis.admin().pipeline("ACL SETUSER app on >secret ~* +get +set");
        try (Front front = Front.start(redis.url() + "/5")) {
            RespClient client = front.connect("AUTH app secret", "SET k v");

            assertThat(client.call("SELECT", 0).text()).startsWith("NOPERM");
            assertThat(client.ok("GET", "k").text()).isEqualTo("v");
            assertThat(keyspace()).isEqualTo("db5");
        }
    }

    @Test
    void oneThatDoesNotExistFailsRequests() {
        String url = redis.url() + "/16";
        try (Front front = Front.startUnready(url, "timeout=1s")) {
            assertThat(front.connect().call("SET", "k", "v").text()).containsPattern("(?i)DB index|database");
            assertThat(keyspace()).isEmpty();
        }
    }
}
