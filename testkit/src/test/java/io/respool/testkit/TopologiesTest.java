package io.respool.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.security.cert.CertificateExpiredException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TopologiesTest {
    @Test
    void aClusterMovesSlotsAndFailsOver() {
        try (RedisCluster cluster = RedisCluster.start(2, 1)) {
            RedisServer from = cluster.primaries().get(0);
            RedisServer to = cluster.primaries().get(1);
            String key = cluster.keyOn(from, "k");
            from.admin().ok("SET", key, "v");

            RedisCluster.Move move = cluster.beginMove(cluster.slot(key), to).keys(List.of(key));
            assertThat(from.admin().call("GET", key).text()).startsWith("ASK");
            move.finish();
            assertThat(from.admin().call("GET", key).text()).startsWith("MOVED").endsWith(to.address());

            RedisServer replica = cluster.replicasOf(to).get(0);
            cluster.failOverTo(replica);
            assertThat(cluster.owner(key).admin().ok("GET", key).text()).isEqualTo("v");
            assertThat(cluster.owner(key)).isSameAs(replica);
        }
    }

    @Test
    void sentinelsWithPasswordsFailOver() {
        try (RedisSentinels group = RedisSentinels.start(1, 2, "data", "watch")) {
            RedisServer replica = group.replicas().get(0);

            assertThat(group.failOver()).isSameAs(replica);
            assertThat(replica.admin().ok("ROLE").get(0).text()).isEqualTo("master");
        }
    }

    @Test
    void redisAcceptsTheCertificates(@TempDir Path folder) {
        Certificates certificates = new Certificates(folder);
        int port = RedisServer.freePort();
        List<String> arguments = certificates.redisArguments(port, certificates.server(), true);

        try (RedisServer redis = RedisServer.startLocal(arguments.toArray(String[]::new));
                RespClient client =
                        RespClient.connectTls("127.0.0.1", port, certificates.context(certificates.client()))) {
            assertThat(client.ok("PING").text()).isEqualTo("PONG");
        }
        assertThatThrownBy(
                        () -> certificates.expired().bundle().getCertificate().checkValidity())
                .isInstanceOf(CertificateExpiredException.class);
    }
}
