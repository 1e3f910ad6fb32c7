package io.respool.system.topology;

import static io.respool.system.Rig.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.handler.ssl.JdkSslContext;
import io.netty.handler.ssl.OpenSsl;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import io.respool.config.ConfigException;
import io.respool.system.faults.Front;
import io.respool.system.faults.LogTap;
import io.respool.system.faults.ProxyProcess;
import io.respool.testkit.Certificates;
import io.respool.testkit.Certificates.Identity;
import io.respool.testkit.FaultyLink;
import io.respool.testkit.RedisCluster;
import io.respool.testkit.RedisSentinels;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TlsTest {
    private final Path folder;
    private final Certificates certificates;
    private final String trust;
    private final int tlsPort = RedisServer.freePort();
    private final String url = "rediss://localhost:" + tlsPort;

    @AutoClose
    private final LogTap log = new LogTap();

    TlsTest(@TempDir Path folder) {
        this.folder = folder;
        certificates = new Certificates(folder);
        trust = "upstream-ca=" + certificates.ca();
    }

    private RedisServer redis(Identity identity, boolean mutual) {
        return RedisServer.startLocal(
                certificates.redisArguments(tlsPort, identity, mutual).toArray(String[]::new));
    }

    private String[] mutualOnBothSides() {
        Identity server = certificates.server();
        Identity client = certificates.client();
        return new String[] {
            trust,
            "upstream-cert=" + client.cert(),
            "upstream-key=" + client.key(),
            "tls-cert=" + server.cert(),
            "tls-key=" + server.key(),
            "tls-client-ca=" + certificates.ca()
        };
    }

    private void assertServes(int port, SSLContext context) {
        String value = "v".repeat(3 << 20);
        try (RespClient client = RespClient.connectTls("localhost", port, context)) {
            client.send("SET", "k", value)
                    .sendRaw(RespClient.encode("INCR", "n").repeat(5000));
            assertThat(client.read(5001).get(5000).integer()).isEqualTo(5000);
            assertThat(client.ok("GET", "k").text().equals(value)).isTrue();
            client.ok("DEL", "n");
            client.ok("SUBSCRIBE", "channel");
        }
    }

    @Test
    void certificatesOnBothSidesThroughBoringSsl() {
        try (RedisServer redis = redis(certificates.server(), true);
                Front front = Front.start(url, mutualOnBothSides())) {
            assertServes(front.port(), certificates.context(certificates.client()));

            assertThat(redis.calls("incr")).isEqualTo(5000);
            assertThat(OpenSsl.versionString()).isEqualTo("BoringSSL");
        }
    }

    @Test
    void andThroughTheJdkWhereThatDoesNotLoad() {
        List<String> flags = List.of("-Dio.netty.handler.ssl.noOpenSsl=true");
        try (RedisServer redis = redis(certificates.server(), true);
                ProxyProcess proxy = new ProxyProcess(List.of(), flags, url, mutualOnBothSides())) {
            assertServes(proxy.port(), certificates.context(certificates.client()));

            assertThat(redis.calls("incr")).isEqualTo(5000);
        }
    }

    @Test
    void clientsWithoutATrustedCertificateOrWithoutTlsAreRefused() {
        try (RedisServer redis = redis(certificates.server(), true);
                Front front = Front.start(url, mutualOnBothSides())) {
            assertThat(front.connect().send("INCR", "n").readUntilClosed()).doesNotStartWith(":");
            eventually(() -> assertThat(log.text()).containsPattern("(?i)plain|not an SSL/TLS record"));

            Identity stranger = new Certificates(folder).client();
            for (SSLContext context : List.of(certificates.context(), certificates.context(stranger))) {
                assertThatThrownBy(() -> {
                            try (RespClient client = RespClient.connectTls("localhost", front.port(), context)) {
                                client.call("INCR", "n");
                            }
                        })
                        .isInstanceOf(UncheckedIOException.class);
            }

            eventually(() -> assertThat(front.snapshot().clients().closed()).containsEntry("tls_error", 3L));
            assertThat(redis.calls("incr")).isZero();
            front.endsInOutage();
        }
    }

    @Test
    void clientsNeedNoCertificateUnlessAnAuthorityIsNamed() {
        Identity server = certificates.server();
        try (RedisServer redis = RedisServer.start();
                Front front = Front.start(redis.url(), "tls-cert=" + server.cert(), "tls-key=" + server.key())) {
            assertServes(front.port(), certificates.context());
        }
    }

    @Test
    void aMissingOrMismatchedFileStopsTheStart() {
        Identity server = certificates.server();

        assertThatThrownBy(() -> Front.startUnready(url, "upstream-ca=" + folder.resolve("absent.pem")))
                .isInstanceOf(ConfigException.class)
                .hasMessageContaining("upstream-ca");
        assertThatThrownBy(() -> Front.startUnready(url, "tls-cert=" + server.key(), "tls-key=" + server.cert()))
                .isInstanceOf(ConfigException.class)
                .hasMessageContaining("tls-");
    }

    @Test
    void aWrongNameIsRefusedUntilItIsTheOneConfiguredWhichIsAlsoSentBySni() {
        try (RedisServer redis = redis(certificates.wrongName(), false);
                FaultyLink link = FaultyLink.to(tlsPort)) {
            assertRefused(redis, "(?i)name.*localhost|localhost.*name", url, trust);

            List<String> sent = new CopyOnWriteArrayList<>();
            link.rewrite((direction, bytes) -> {
                if (direction == FaultyLink.Direction.TO_SERVER) {
                    sent.add(new String(bytes, ISO_8859_1));
                }
                return bytes;
            });
            try (Front front = Front.start(
                    "rediss://127.0.0.1:" + link.port(), trust, "upstream-server-name=" + Certificates.OTHER_NAME)) {
                front.connect("SET k v");
                assertThat(sent.get(0)).contains(Certificates.OTHER_NAME);
            }
        }
    }

    @Test
    void anExpiredCertificateIsRefused() {
        try (RedisServer redis = redis(certificates.expired(), false)) {
            assertRefused(redis, "(?i)expired|NotAfter", url, trust);
        }
    }

    @Test
    void anUnknownAuthorityAMissingClientCertificateAndTheWrongSchemeAreEachExplained() {
        try (RedisServer redis = redis(certificates.server(), true)) {
            assertRefused(redis, "(?i)upstream-ca|certification path|trust", url);
            assertRefused(redis, "(?i)certificate.*upstream-cert", url, trust);
            assertRefused(redis, "(?i)rediss|TLS", "redis://localhost:" + tlsPort);
            assertRefused(redis, "(?i)TLS|SSL", "rediss://localhost:" + redis.port(), trust);
        }
    }

    private void assertRefused(RedisServer redis, String problem, String upstream, String... settings) {
        List<String> all = new ArrayList<>(List.of(settings));
        all.add("timeout=700ms");
        try (Front front = Front.startUnready(upstream, all.toArray(String[]::new))) {
            assertThat(front.connect().call("INCR", "n").text()).contains("command not sent");
            eventually(
                    () -> assertThat(front.snapshot().upstream().nodes().get(0).problem())
                            .containsPattern(problem));
            assertThat(redis.calls("incr")).isZero();
            front.endsInOutage();

            // A greeting that Redis never answers counts as in flight, and the front checks that nothing is.
            redis.kill();
        }
        redis.restart();
    }

    @Test
    void aClusterOverTls() {
        try (RedisCluster cluster = RedisCluster.startTls(2, certificates);
                Front front = Front.start(cluster.url(), trust)) {
            front.connect("MSET a 1 b 2");

            assertThat(cluster.nodes())
                    .allMatch(node -> node.admin().ok("DBSIZE").integer() == 1);
        }
    }

    @Test
    void sentinelOverTls() {
        int sentinelPort = RedisServer.freePort();
        List<String> arguments =
                new ArrayList<>(certificates.redisArguments(sentinelPort, certificates.server(), false));
        arguments.addAll(List.of("--tls-replication", "yes"));
        String config = "sentinel monitor %s 127.0.0.1 %d 1\n".formatted(RedisSentinels.NAME, tlsPort);
        try (RedisServer redis = redis(certificates.server(), false);
                RedisServer sentinel = RedisServer.startSentinel(config, arguments.toArray(String[]::new));
                Front front =
                        Front.start("rediss+sentinel://localhost:" + sentinelPort + "/" + RedisSentinels.NAME, trust)) {
            front.connect("SET k v");

            assertThat(redis.admin().ok("GET", "k").text()).isEqualTo("v");
        }
    }

    @Test
    void aKeyOfAnotherCertificateIsRefusedAtTheStartAndByAReload() {
        Identity server = certificates.server();
        Path otherKey = certificates.server().key();
        try (RedisServer redis = RedisServer.start();
                Front front = Front.start(redis.url(), "tls-cert=" + server.cert(), "tls-key=" + server.key())) {
            assertThatThrownBy(
                            () -> front.proxy().reload(front.proxy().settings().with("tls-key", otherKey.toString())))
                    .isInstanceOf(ConfigException.class)
                    .hasMessageContainingAll("tls-key", "is not the key of tls-cert");
            assertServes(front.port(), certificates.context());
        }
        assertThatThrownBy(() -> Front.startUnready(url, "upstream-cert=" + server.cert(), "upstream-key=" + otherKey)
                        .close())
                .isInstanceOf(ConfigException.class)
                .hasMessageContainingAll("upstream-key", "is not the key of upstream-cert");
    }

    /** Each key is made by openssl, in the form that its header names. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            genrsa -traditional 2048               | BEGIN RSA PRIVATE KEY
            ecparam -name prime256v1 -genkey       | BEGIN EC PRIVATE KEY
            genpkey -algorithm ed25519             | BEGIN PRIVATE KEY
            """)
    void keysServeOnBothSidesInTheFormsThatToolsWrite(String generate, String header) throws Exception {
        Path key = Files.writeString(folder.resolve("key.pem"), openssl(generate));
        Path cert = Files.writeString(
                folder.resolve("cert.pem"),
                openssl("req -x509 -subj /CN=localhost -addext subjectAltName=DNS:localhost -key " + key));
        assertThat(key).content().contains(header);
        String arguments = "--tls-port %d --tls-cert-file %s --tls-key-file %s --tls-ca-cert-file %2$s";
        try (RedisServer redis = RedisServer.startLocal(
                        arguments.formatted(tlsPort, cert, key).split(" ", -1));
                Front front = Front.start(
                        url,
                        "upstream-ca=" + cert,
                        "upstream-cert=" + cert,
                        "upstream-key=" + key,
                        "tls-cert=" + cert,
                        "tls-key=" + key)) {
            SslContext trusting = SslContextBuilder.forClient()
                    .sslProvider(SslProvider.JDK)
                    .trustManager(cert.toFile())
                    .build();
            assertServes(front.port(), ((JdkSslContext) trusting).context());
            assertThat(redis.calls("incr")).isEqualTo(5000);
        }
    }

    private static String openssl(String arguments) throws IOException, InterruptedException {
        Process openssl = new ProcessBuilder(("openssl " + arguments).split(" ", -1))
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        String output = new String(openssl.getInputStream().readAllBytes(), ISO_8859_1);
        assertThat(openssl.waitFor()).as(arguments).isZero();
        return output;
    }

    @Test
    void anEncryptedKeyIsRefusedWithTheWayToDecryptIt() throws Exception {
        Identity server = certificates.server();
        Files.writeString(server.key(), openssl("pkey -aes128 -passout pass:secret -in " + server.key()));

        assertThatThrownBy(() -> Front.startUnready(url, "tls-cert=" + server.cert(), "tls-key=" + server.key()))
                .isInstanceOf(ConfigException.class)
                .hasMessageContainingAll("tls-key", "unencrypted", "openssl pkey");
    }

    @Test
    void verifyingTheChainOnlyPassesAWrongNameAndVerifyingNothingAnUnknownAuthority() {
        try (RedisServer redis = redis(certificates.wrongName(), false)) {
            assertRefused(redis, "upstream-server-name.*upstream-verify", url, trust);
            assertRefused(redis, "upstream-ca.*upstream-verify", url, "upstream-verify=ca");
            assertRefused(redis, "upstream-verify", url + "?ssl_cert_reqs=none", "upstream-verify=full");

            try (Front chain = Front.start(url, trust, "upstream-verify=ca");
                    Front nothing = Front.start(url, "upstream-verify=none");
                    Front byUrl = Front.start(url + "?ssl_cert_reqs=none")) {
                List.of(chain, nothing, byUrl).forEach(front -> front.connect("INCR n"));
            }
            assertThat(redis.calls("incr")).isEqualTo(3);
        }
    }
}
