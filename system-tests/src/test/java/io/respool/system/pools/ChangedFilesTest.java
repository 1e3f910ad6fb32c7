package io.respool.system.pools;

import static io.respool.system.Rig.eventually;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.respool.config.ConfigException;
import io.respool.config.Secret;
import io.respool.config.Settings;
import io.respool.proxy.Finding;
import io.respool.proxy.Proxy;
import io.respool.system.Crowd;
import io.respool.system.Rig;
import io.respool.system.faults.LogTap;
import io.respool.testkit.Certificates;
import io.respool.testkit.Certificates.Identity;
import io.respool.testkit.RedisServer;
import io.respool.testkit.RespClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Secrets and certificates come from files, whose changes are picked up unasked. */
class ChangedFilesTest {
    @TempDir
    Path folder;

    @AutoClose
    private final LogTap log = new LogTap();

    /** Writes a secret's files as Kubernetes does: into a new folder, to which one symbolic link is then swapped. */
    private void mount(Map<String, String> files) throws IOException {
        Path version = Files.createTempDirectory(folder, "..version");
        for (Map.Entry<String, String> file : files.entrySet()) {
            Files.writeString(version.resolve(file.getKey()), file.getValue());
            if (!Files.isSymbolicLink(folder.resolve(file.getKey()))) {
                Files.createSymbolicLink(folder.resolve(file.getKey()), Path.of("..data", file.getKey()));
            }
        }
        Files.move(Files.createSymbolicLink(folder.resolve("..next"), version), folder.resolve("..data"), ATOMIC_MOVE);
    }

    private void mount(Identity identity) throws IOException {
        mount(Map.of("tls.crt", Files.readString(identity.cert()), "tls.key", Files.readString(identity.key())));
    }

    private Rig startWithTls() {
        return Rig.start("tls-cert=" + folder.resolve("tls.crt"), "tls-key=" + folder.resolve("tls.key"));
    }

    private static void assertSignedBy(Certificates authority, Rig rig) {
        try (RespClient client = RespClient.connectTls("localhost", rig.port(), authority.context())) {
            client.ok("PING");
        }
    }

    @Test
    void aPasswordFileWinsOverTheUrlAndIsTakenOnceRedisAcceptsIt() throws IOException {
        RedisServer redis = RedisServer.start();
        redis.admin().pipeline("ACL SETUSER proxy on >hunter1 ~* &* +@all");
        mount(Map.of("password", "hunter1\r\n"));
        try (Rig rig = Rig.before(
                redis,
                "upstream=" + redis.url("proxy", "wrong"),
                "upstream-password-file=" + folder.resolve("password"),
                "lend-credentials=true")) {
            try (Crowd load = Crowd.counting(2, rig::connect)) {
                mount(Map.of("password", "hunter2\n"));
                eventually(
                        () -> assertThat(log.text()).contains("upstream-password-file: Redis refuses this password"));
                rig.admin().pipeline("ACL SETUSER proxy >hunter2");
                eventually(() -> assertThat(log.text()).contains("read changed files: upstream-password-file"));
                rig.admin().pipeline("ACL SETUSER proxy <hunter1");
                load.awaitRounds(20);
            }
            rig.admin().ok("CLIENT", "KILL", "USER", "proxy");
            eventually(
                    () -> assertThat(rig.connect().call("ACL", "WHOAMI").text()).isEqualTo("proxy"));
            assertThat(log.text()).doesNotContain("hunter");
        }
    }

    @Test
    void filesSavedWithAByteOrderMarkAndWindowsLineEndsReadTheSame() throws IOException {
        Certificates authority = new Certificates(folder);
        Identity server = authority.server();
        String both = "\uFEFF" + Files.readString(server.key()) + "\uFEFF" + Files.readString(server.cert());
        Path pem = Files.writeString(folder.resolve("both.pem"), both.replace("\n", "\r\n"));
        Path token = Files.writeString(folder.resolve("token"), "\uFEFFfirst\r\n");
        try (Rig rig = Rig.start("tls-cert=" + pem, "tls-key=" + pem, "admin-token-file=" + token)) {
            assertSignedBy(authority, rig);
            assertThat(rig.proxy().settings().get(Settings.ADMIN_TOKEN)).contains(new Secret("first"));
        }
    }

    @Test
    void anEmptiedTokenFileLeavesTheOldToken() throws IOException {
        Path file = Files.writeString(folder.resolve("token"), "first\n");
        try (Rig rig = Rig.start("admin-token=unused", "admin-token-file=" + file)) {
            Files.writeString(file, "\n");
            eventually(() -> assertThat(log.text()).contains("old content stays in use: admin-token-file", "is empty"));
            assertThat(rig.proxy().settings().get(Settings.ADMIN_TOKEN)).contains(new Secret("first"));

            Files.writeString(file, "second ");
            eventually(() ->
                    assertThat(rig.proxy().settings().get(Settings.ADMIN_TOKEN)).contains(new Secret("second ")));
        }
    }

    @Test
    void aRenewedCertificateServesNewClientsAndAnExpiredOneNever() throws IOException {
        Certificates first = new Certificates(folder);
        Certificates second = new Certificates(folder);
        mount(first.server());
        try (Rig rig = startWithTls();
                RespClient early = RespClient.connectTls("localhost", rig.port(), first.context())) {
            mount(second.expired());
            eventually(() -> assertThat(log.text()).contains("stays in use: tls-cert: the certificate expired at"));
            assertThatThrownBy(rig::reload).isInstanceOf(ConfigException.class).hasMessageContaining("expired");
            assertSignedBy(first, rig);

            mount(second.server());
            eventually(() -> assertThat(log.text()).contains("read changed files: tls-cert, tls-key"));
            assertSignedBy(second, rig);
            early.ok("PING");
        }
    }

    @Test
    void aCertificateThatHasExpiredInUseFailsTheCheckButBlocksNoReload() throws IOException {
        mount(new Certificates(folder).expired());
        try (Rig rig = startWithTls()) {
            rig.reload("timeout=9s");
            rig.expectConnections(1);

            assertThat(log.text()).contains("tls-cert: the certificate expired");
            assertThat(Proxy.check(rig.proxy().settings()))
                    .anyMatch(each -> each.level() == Finding.Level.ERROR
                            && each.message().contains("expired"));
        }
    }
}
