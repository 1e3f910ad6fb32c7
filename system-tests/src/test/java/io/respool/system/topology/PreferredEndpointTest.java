package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.respool.system.faults.Front;
import io.respool.testkit.Certificates;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisServer;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A cluster's nodes are reached as it prefers, whatever names they announce besides. */
class PreferredEndpointTest {
    @TempDir
    private Path folder;

    private static void announce(RedisCluster cluster, String name, String preferred) {
        assumeTrue(cluster.nodes().get(0).isAtLeast(7, 0), "host names");
        for (RedisServer node : cluster.nodes()) {
            node.admin().ok("CONFIG", "SET", "cluster-announce-hostname", name);
            node.admin().ok("CONFIG", "SET", "cluster-preferred-endpoint-type", preferred);
        }
        eventually(() -> assertThat(cluster.nodes())
                .allMatch(node ->
                        node.admin().ok("CLUSTER", "NODES").text().lines().allMatch(line -> line.contains(name))));
    }

    @ParameterizedTest
    @ValueSource(strings = {"unknown-endpoint", "ip", "hostname"})
    void aKeyThatHasMigratedIsFound(String preferred) {
        try (RedisCluster cluster = RedisCluster.start(2, 0)) {
            announce(cluster, "localhost", preferred);
            try (Front front = Front.start(cluster.url())) {
                String key = cluster.keyOn(cluster.nodes().get(0), "k");
                front.connect("SET " + key + " v");
                cluster.beginMove(cluster.slot(key), cluster.nodes().get(1)).keys(List.of(key));

                assertThat(front.connect().ok("GET", key).text()).isEqualTo("v");
            }
        }
    }

    /** The certificate is for the address, and not for the name. */
    @Test
    void overTlsTheAddressIsDialledWhereItIsPreferred() {
        Certificates certificates = new Certificates(folder);
        try (RedisCluster cluster = RedisCluster.startTls(2, certificates)) {
            announce(cluster, "node.localhost", "ip");
            try (Front front = Front.start(cluster.url(), "upstream-ca=" + certificates.ca())) {
                front.connect("MSET a 1 b 2");

                assertThat(front.snapshot().upstream().nodes())
                        .allMatch(node -> node.address().startsWith("127.0.0.1:"));
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aCertificateForTheAnnouncedNameDoesTooButNoOther(boolean announced) {
        Certificates certificates = new Certificates(folder);
        try (RedisCluster cluster = RedisCluster.startTls(2, certificates)) {
            announce(cluster, "node.localhost", "ip");
            RedisServer named = cluster.nodes().get(1);
            Certificates.Identity identity = certificates.serverNamed(announced ? "node.localhost" : "other.localhost");
            named.admin().ok("CONFIG", "SET", "tls-cert-file", identity.cert(), "tls-key-file", identity.key());
            String seed = cluster.url().replaceFirst(",.*", "");
            try (Front front = Front.startUnready(seed, "upstream-ca=" + certificates.ca())) {
                if (announced) {
                    front.awaitService("SET", cluster.keyOn(named, "k"), "v");
                } else {
                    eventually(
                            () -> assertThat(front.snapshot().upstream().nodes().toString())
                                    .contains("No subject alternative"));
                    Certificates.Identity right = certificates.server();
                    named.admin().ok("CONFIG", "SET", "tls-cert-file", right.cert(), "tls-key-file", right.key());
                }
            }
        }
    }
}
