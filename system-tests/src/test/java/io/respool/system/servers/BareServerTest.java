package io.respool.system.servers;

import static org.assertj.core.api.Assertions.assertThat;

import io.respool.config.Settings;
import io.respool.proxy.Proxy;
import io.respool.proxy.TestedProxy;
import io.respool.system.Everyday;
import io.respool.system.Rig;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Real servers from which CLIENT, CONFIG, ACL, COMMAND, MONITOR and HELLO have been removed by rename-command. */
class BareServerTest {
    private static String[] removing(String commands) {
        return Stream.of(commands.split(" ", -1))
                .flatMap(name -> Stream.of("--rename-command", name, ""))
                .toArray(String[]::new);
    }

    @Test
    void aRedisWithSixCommandsRemovedServesEveryEverydayFeatureWithinTheBudget() {
        int budget = Rig.settings("redis://127.0.0.1").get(Settings.BUDGET);
        String[] arguments = Stream.concat(
                        Stream.of(removing("CLIENT CONFIG ACL COMMAND MONITOR HELLO")),
                        Stream.of("--maxclients", "" + (budget + 1), "--requirepass", "pw"))
                .toArray(String[]::new);
        try (RedisServer redis = RedisServer.start(arguments);
                Proxy proxy = TestedProxy.start(Rig.settings(redis.url("default", "pw"), "lend-credentials=true"))) {
            assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            Everyday.exercise(proxy, 2);
            try (RespClient client = RespClient.connect(proxy.addresses().get(0).port())) {
                for (String command : new String[] {"HELLO 3", "CLIENT ID", "MONITOR", "CONFIG GET x", "AUTH x y"}) {
                    assertThat(client.pipeline(command)).isEqualTo(redis.admin().pipeline(command));
                }
            }
            assertThat(redis.stat("rejected_connections")).isZero();
        }
    }

    @Test
    void soDoesACluster() {
        try (RedisCluster cluster = RedisCluster.start(3, 0, removing("CLIENT CONFIG ACL COMMAND MONITOR HELLO"));
                Proxy proxy = TestedProxy.start(Rig.settings(cluster.url()))) {
            assertThat(proxy.awaitReady(Duration.ofSeconds(20))).isTrue();
            Everyday.exercise(proxy, 0);
        }
    }
}
